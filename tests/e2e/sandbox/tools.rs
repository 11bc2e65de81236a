//! Real toolchains, installed in the user's home folder, need no configuration.

use super::*;

#[test]
#[ignore = "needs the sandbox"]
fn python_node_and_c_build_and_run() {
    both_ways(|user| {
        user.sh("python3 -m venv --without-pip ~/env; echo 'X = 1' > $(echo ~/env/lib/*/site-packages)/dependency.py
            mkdir -p ~/.nvm/versions/node/v1/bin; cp $(command -v node) ~/.nvm/versions/node/v1/bin/own-node
            chmod -R a+rX ~");
        let path = format!(
            "{0}/env/bin:{0}/.nvm/versions/node/v1/bin:/usr/local/bin:/usr/bin:/bin",
            user.home.display()
        );
        user.project.set("PATH", path);
        let check = r#"set -e
            python -c 'import dependency, subprocess; subprocess.run(["git", "status"], check=True)'
            own-node -e 'const s = require("http").createServer((_, r) => r.end()).listen(0, () =>
                fetch(`http://127.0.0.1:${s.address().port}`).then(() => process.exit(0)))'
            echo 'int main(void) { return 0; }' > main.c; make main; ./main; tar cf all.tar tests; tar xpf all.tar"#;
        let (status, said) = user.doctor("", check);
        assert_eq!(status, "ok", "{said}");
    });
}
