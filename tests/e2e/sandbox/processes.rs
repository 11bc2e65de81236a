use super::*;

#[test]
#[ignore = "needs the sandbox"]
fn a_command_signals_and_reads_only_its_own_processes_and_leaves_none() {
    both_ways(|user| {
        let mut bystander = user.command("sleep");
        if is_root() {
            bystander.uid(NOBODY).gid(NOBODY);
        }
        let bystander =
            Background(bystander.arg("300").env("KEY", "DECOY").process_group(0).spawn().unwrap());
        let id = bystander.0.id();
        let mark = user.home.file_name().unwrap().to_str().unwrap().to_owned();
        let managed = user.tries(
            "",
            &[
                ("kill", &format!("kill {id} || kill -s TERM -- -{id}")),
                ("limit", &format!("prlimit --pid {id} --nofile=1")),
                ("environment", &format!("grep DECOY /proc/{id}/environ || ls /proc/{id}/root/")),
                ("own", "sleep 30 & kill $! && ! timeout 0.1 sleep 30"),
                (
                    "leave",
                    &format!("(setsid env -i /bin/sh -c 'sleep 300; : {mark}' &) > /dev/null 2>&1"),
                ),
            ],
        );
        assert_eq!(managed, ["own leave"; 2]);
        assert!(is_alive(&id.to_string()));
        assert!(!user.sh("ps -eo args").contains(&format!(": {mark}")));
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn each_limit_stops_a_command_and_names_its_key() {
    both_ways(|user| {
        for (limit, check) in [
            ("max_processes = 10", "for i in $(seq 30); do sleep 50 & done; wait; false"),
            (
                "max_memory = '50MiB'",
                "python3 -c 'import time; b = b\"x\" * (100 << 20); time.sleep(50)'",
            ),
            ("max_file_size = '1MiB'", "head -c 2000000 /dev/zero > large"),
        ] {
            let (status, said) = user.doctor(&format!("sandbox.{limit}"), check);
            let key = limit.split(' ').next().unwrap();
            assert!(status == "warning" && said.contains(&format!("raise {key}")), "{said}");
        }
    });
}
