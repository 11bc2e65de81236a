//! Outside programs. A test that needs one is ignored, and fails if it is run without it.

/// A variable that `.ci/run` sets when it has installed or started the program.
#[track_caller]
pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: see .ci/with/"))
}

/// Whether this test is in a network namespace that has only loopback. If it is not, it has just been run
/// again in one, with a cleared environment, and has passed there.
pub fn isolation() -> bool {
    const ISOLATED: &str = "MENDLOOP_TEST_ISOLATED";
    if std::env::var_os(ISOLATED).is_some() {
        let routes = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().count() <= 1, "this network leads somewhere: {routes}");
        return true;
    }
    let mut again = std::process::Command::new("unshare");
    let kept =
        std::env::vars().filter(|(name, _)| name == "PATH" || name == "MENDLOOP_TEST_AGENTS");
    again.env_clear().envs(kept).env(ISOLATED, "1");
    if !is_root() {
        again.args(["--map-current-user", "--keep-caps"]);
    }
    let script = "ip link set lo up; exec setpriv --ambient-caps=-all --inh-caps=-all \"$@\"";
    again.args(["--net", "sh", "-ec", script, "sh"]).arg(std::env::current_exe().unwrap());
    again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    let ran = crate::project::Ran::of(&mut again);
    assert!(ran.code == 0 && ran.stdout.contains("1 passed"), "{}\n{}", ran.stdout, ran.stderr);
    false
}

pub fn is_root() -> bool {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { nix::libc::geteuid() == 0 }
}
