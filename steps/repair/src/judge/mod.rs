//! Which files are part of the judge, and so cannot be part of the fix that it judges.

pub(crate) mod code;
pub(crate) mod edit;
pub(crate) mod inline_tests;
pub(crate) mod paths;
mod recipes;
pub(crate) mod rust_tests;
pub(crate) mod secrets;
pub(crate) mod sources;
pub(crate) mod weakening;

use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use mendloop_adapters::checkout::Moves;
use mendloop_adapters::mirror::Mirror;
use mendloop_adapters::repo::RepoSettings;
use mendloop_adapters::target::Target;
use mendloop_engine::StepError;
use mendloop_steps::Project;
use mendloop_steps::error::Result;
use regex::Regex;

use code::pattern;
pub(crate) use inline_tests::mix;

#[rustfmt::skip]
const CONFIGURATION: &[&str] = &[
    "**/mendloop.toml", "**/.{gitignore,gitattributes,gitmodules}",
    ".{github,gitea,forgejo,circleci,ci,buildkite,woodpecker}/**", "ci/**", ".{gitlab-ci,travis,drone}.yml", "azure-pipelines.yml", "**/Jenkinsfile",
    "**/{Makefile,makefile,GNUmakefile,justfile,Justfile,Rakefile,Taskfile.yml,Taskfile.yaml,CMakeLists.txt,meson.build,configure.ac,Makefile.am}",
    "**/*.{mk,cmake,bzl,bazel,gradle,gradle.kts,csproj}", "**/{BUILD,WORKSPACE,pom.xml,gradlew,mvnw,go.mod,go.work,Gemfile,.rspec,composer.json,phpunit.xml*,mix.exs}",
    "**/{check,lint,verify,smoke,ci,runtests,run_tests,run-tests}{,[._-]*}.{sh,bash}", "**/*[._-]check.{sh,bash}", "{script,scripts,bin}/{test,check,cibuild}",
    "**/{conftest,sitecustomize,usercustomize,noxfile,setup,runtests}.py", "**/*.pth", "**/{pytest,.pytest,tox}.{ini,toml}", "**/{pyproject.toml,setup.cfg,.coveragerc}",
    // An empty one of these, where Python looks first, stands in for the test runner.
    "{,src/}{unittest,pytest,_pytest,doctest}{.py,/__init__.py,/__main__.py}", "**/*.pyc", "**/*.{dist-info,egg-info}/**",
    "**/{Cargo.toml,build.rs,rust-toolchain,rust-toolchain.toml,nextest.toml}", "**/.cargo/**",
    "**/{package.json,.npmrc,.babelrc,.taprc,tsconfig*.json,setupTests.*}", "**/.{mocharc,nycrc,c8rc}*", "**/node_modules/**",
    "**/{jest,vitest,vite,ava,karma,playwright,cypress,babel}.{config,conf,setup,workspace}.*",
];

static COMPARISON: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:diff|cmp) [^|&;<(]*"));

pub(crate) struct Judge {
    configuration: GlobSet,
    in_check: Vec<String>,
    in_command: Vec<String>,
    in_recipes: Vec<String>,
    compared: Vec<String>,
}

impl Judge {
    pub(crate) fn new(project: &Project, target: &Target) -> Result<Self> {
        // A bare folder in `protect` stands for all that is in it.
        let added = project
            .settings::<RepoSettings>()
            .protect
            .iter()
            .map(|pattern| pattern.trim_start_matches("./").trim_matches('/'));
        let added = added.flat_map(|pattern| [pattern.to_owned(), format!("{pattern}/**")]);
        let scripts = target.check.iter().chain(&project.settings::<RepoSettings>().setup);
        let command =
            target.command.iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ");
        let compared: Vec<String> =
            COMPARISON.find_iter(&command).map(|it| it.as_str().to_owned()).collect();
        Ok(Self {
            configuration: globs(CONFIGURATION.iter().copied().map(String::from).chain(added))?,
            in_check: named_files(scripts, project),
            in_command: named_files(target.command.iter().flatten(), project),
            in_recipes: Vec::new(),
            compared: named_files(compared.iter(), project),
        })
    }

    /// Also learns which scripts the commands run by way of the base's recipes.
    pub(crate) async fn with_recipes(mirror: &Mirror<'_>, target: &Target) -> Result<Self> {
        let project = mirror.env.project;
        let aimed = target.clone();
        let found = mirror.objects(move |objects| {
            let mut found = Vec::new();
            for (command, folder) in [(aimed.command_line(), &*aimed.folder), (aimed.check, "")] {
                let command = command.unwrap_or_default();
                found.extend(recipes::invocations(objects, &aimed.base, folder, &command)?);
            }
            Ok(found)
        });
        let in_recipes = named_files(found.await?.iter(), project);
        Ok(Self { in_recipes, ..Self::new(project, target)? })
    }

    pub(crate) fn is_test(&self, path: &str) -> bool {
        paths::is_test(path)
    }

    /// Why a path is protected, if it is.
    pub(crate) fn protects(&self, path: &str) -> Option<&'static str> {
        // What the failing command names too may be the program, whatever else runs it.
        if names(&self.in_check, path) && !self.is_in_command(path) {
            Some("a script of the check")
        } else if self.is_test(path) {
            Some("a test")
        } else {
            self.configuration.is_match(path).then_some("test, build or CI configuration")
        }
    }

    pub(crate) fn has_command(&self) -> bool {
        !self.in_command.is_empty()
    }

    pub(crate) fn compares_with(&self, path: &str) -> bool {
        names(&self.compared, path)
    }

    pub(crate) fn is_in_command(&self, path: &str) -> bool {
        names(&self.in_command, path)
    }

    /// Whether the command starts the program that is built from it, as `./selfcheck` or `java a.Main`.
    pub(crate) fn starts(&self, path: &str) -> bool {
        let mut words = self.in_command.iter().chain(&self.in_recipes);
        self.runs(path)
            || words.any(|word| word.rsplit(['/', '.']).next() == Some(paths::stem(path)))
    }

    /// Whether the command names it, or a recipe runs it. It may be the judge, or the thing judged.
    pub(crate) fn runs(&self, path: &str) -> bool {
        self.is_in_command(path) || names(&self.in_recipes, path)
    }
}

fn globs(patterns: impl Iterator<Item = String>) -> Result<GlobSet> {
    let built = patterns.map(|pattern| {
        GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build()
    });
    built
        .collect::<std::result::Result<Vec<_>, _>>()
        .and_then(GlobSet::new)
        .map_err(|cause| StepError::fatal(cause.to_string()))
}

/// A command may `cd` first, so a word names every path that ends in it.
fn names(words: &[String], path: &str) -> bool {
    words.iter().any(|word| {
        path.strip_suffix(word.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    })
}

/// The words of these commands that could be paths. `-m a.b` counts as Python finds it.
pub(crate) fn named_files<'a>(
    commands: impl Iterator<Item = &'a String>,
    project: &Project,
) -> Vec<String> {
    let mut moves = Moves::default();
    moves.add(&project.root, Path::new("."));
    let mut words: Vec<String> = Vec::new();
    for command in commands {
        let command = moves.follow(command);
        let quoted = shlex::split(&command)
            .into_iter()
            .flatten()
            .chain([command.clone()])
            .filter(|word| word.contains(' '))
            .map(|word| word.trim_end_matches([';', '&', '|', ')']).to_owned());
        words.extend(
            command
                .split(|c: char| c.is_whitespace() || ";&|()<>=:'\"`".contains(c))
                .map(String::from)
                .chain(quoted),
        );
    }
    let modules =
        words.windows(2).filter(|pair| pair[0] == "-m").map(|pair| pair[1].replace('.', "/"));
    let modules: Vec<String> = modules
        .flat_map(|module| [format!("{module}.py"), format!("{module}/__main__.py")])
        .collect();
    // What follows the last `.`, `..` or variable is all that is known of a path.
    let known = |word: &String| {
        let parts: Vec<&str> = word
            .rsplit('/')
            .take_while(|part| !matches!(*part, "." | "..") && !part.starts_with('$'))
            .collect();
        parts.into_iter().rev().collect::<Vec<_>>().join("/")
    };
    words.iter().chain(&modules).map(known).filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(check: &str) -> Judge {
        let mut repo = RepoSettings::default();
        repo.protect = vec!["golden/".into()];
        let mut settings = mendloop_steps::Settings::new();
        settings.insert(repo);
        let project = Project::new("/project".into(), settings, Vec::new());
        let target = serde_json::json!({"base": "", "branch": "", "folder": "", "check": check, "toolchain": {}});
        Judge::new(&project, &serde_json::from_value(target).unwrap()).unwrap()
    }

    #[test]
    fn tests_and_their_machinery_are_protected() {
        let judge = judge("make");
        for path in [
            "tests/a.py",
            "pkg/a_test.go",
            "src/a.spec.ts",
            "test.sh",
            "src/FooTest.java",
            "Makefile",
            "sub/conftest.py",
            "unittest.py",
            "pytest/__init__.py",
            ".cargo/config.toml",
            ".github/workflows/ci.yml",
            "scripts/check.sh",
            "jest.config.js",
            "golden/a/b.txt",
        ] {
            assert!(judge.protects(path).is_some(), "{path}");
        }
    }

    #[test]
    fn ordinary_source_is_not() {
        let judge = judge("ruff check src && make test");
        for path in [
            "src/latest.py",
            "src/contest.rs",
            "checkout.sh",
            "src/check.py",
            "lib/inspect.js",
            "README.md",
            "src/attest/a.c",
        ] {
            assert_eq!(judge.protects(path), None, "{path}");
        }
    }

    #[test]
    fn scripts_are_found_however_the_check_spells_them() {
        let judge =
            judge("cd web&&./a.sh; sh \"$PWD/my dir/b.sh\"; python -m tools.c; /project/d.sh");
        for path in ["web/a.sh", "my dir/b.sh", "tools/c.py", "d.sh"] {
            assert_eq!(judge.protects(path), Some("a script of the check"), "{path}");
        }
    }
}
