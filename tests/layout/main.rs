//! The rules of the layout that the compiler does not keep.

mod modules;

use std::path::{Path, PathBuf};
use std::process::Command;

use modules::Crate;
use serde_json::Value;

/// The package and the root file of each library and program in the workspace.
fn roots() -> Vec<(String, PathBuf)> {
    let asked = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(asked).output().unwrap();
    let workspace: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut roots = Vec::new();
    for package in workspace["packages"].as_array().unwrap() {
        for target in package["targets"].as_array().unwrap() {
            if target["kind"][0] == "lib" || target["kind"][0] == "bin" {
                let name = package["name"].as_str().unwrap();
                roots.push((name.into(), target["src_path"].as_str().unwrap().into()));
            }
        }
    }
    roots
}

#[test]
fn no_crate_has_a_cycle_between_its_modules() {
    let roots = roots();
    assert!(roots.len() >= 7, "{roots:?}");
    let mut found = Vec::new();
    for (package, root) in roots {
        found.extend(Crate::read(&root).cycles().iter().map(|it| format!("{package}: {it}")));
    }
    assert!(found.is_empty(), "these uses lie on cycles:\n{}", found.join("\n"));
}

#[test]
fn the_front_ends_know_neither_each_other_nor_the_store() {
    const FRONT_ENDS: [&str; 3] = ["cli", "http", "mcp"];
    let program = Crate::read(Path::new("src/main.rs"));
    for (from, used) in program.uses() {
        for (to, example) in used {
            assert!(!FRONT_ENDS.contains(&to.as_str()), "{from} uses {to}: {example}");
        }
    }
    for front_end in FRONT_ENDS {
        let names = program.names_in(front_end);
        assert!(names.contains("App"), "{front_end} calls no use case");
        for name in ["Store", "LocalStore", "Commit", "store"] {
            assert!(!names.contains(name), "{front_end} names {name}");
        }
    }
}

fn cycles_in(source: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    Crate::read(file.path()).cycles()
}

#[test]
fn a_planted_cycle_is_found_however_it_is_written() {
    for (root, way_back) in [
        ("", "use crate::a::A;"),
        ("", "fn f() { super::a::A; }"),
        ("pub use a::A;", "use crate::A;"),
        ("pub use a::A as Other;", "mod deep { use crate::{Other}; }"),
        ("pub use a::*;", "fn f(_: crate::A) {}"),
        ("use a::A;", "use super::*; fn f(_: A) {}"),
        ("", "fn f() { vec![(crate::a::A)]; }"),
        ("mod c { use crate::a::{self}; pub struct C; }", "use crate::c::C;"),
    ] {
        let source = |way_back| {
            format!(
                "{root} mod a {{ use crate::b::B; struct A; }} mod b {{ {way_back} struct B; }}"
            )
        };
        assert!(cycles_in(&source("")).is_empty(), "{root}");
        assert!(cycles_in(&source(way_back)).len() >= 2, "{way_back}");
    }
    let nested =
        "mod top { mod a { use super::b::B; struct A; } mod b { use super::a::A; struct B; } }";
    assert_eq!(cycles_in(nested)[0], "top::a -> top::b (top::a names super::b::B)");
}

#[test]
fn a_parent_and_its_child_may_use_each_other_and_so_may_tests() {
    assert!(cycles_in("mod a { struct A(b::B); mod b { struct B(super::A); } }").is_empty());
    let tested = "mod a { use crate::b::B; struct A; }
                  mod b { struct B; #[cfg(test)] mod tests { use crate::a::A; } }";
    assert!(cycles_in(tested).is_empty());
}
