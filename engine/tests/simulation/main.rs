//! The real engine in a simulated world: a virtual clock, a store in memory, generated workflows,
//! people who steer at random, and processes that die around commits and outside effects.
//!
//! A seed decides everything. `MENDLOOP_SEEDS=17..18` replays one, and prints its history.

mod generate;
mod kinds;
mod oracle;
mod scenario;
mod store;
mod world;

use world::Crashes;

fn simulate(seed: u64, crashes: Crashes) -> world::Tally {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime
        .block_on(scenario::play(seed, crashes))
        .unwrap_or_else(|story| panic!("seed {seed} with {crashes:?} crashes: {story}"))
}

#[test]
fn the_engines_rules_hold_for_every_seed() {
    let seeds = std::env::var("MENDLOOP_SEEDS").unwrap_or_else(|_| "0..1000".into());
    let (first, end) = seeds.split_once("..").expect("MENDLOOP_SEEDS is FIRST..END");
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let mut total = world::Tally::new();
    for seed in seeds.clone() {
        for (what, count) in simulate(seed, Crashes::Random) {
            *total.entry(what).or_default() += count;
        }
    }
    eprintln!("seeds {seeds:?}: {total:?}");
    let covered = [
        "crash",
        "redo",
        "retry",
        "fan-out",
        "child",
        "timer",
        "approval",
        "cancel",
        "tick",
        "event",
        "queued",
        "replay",
        "timeout",
        "poll",
        "skip",
        "tolerated",
        "redefinition",
    ];
    assert!(
        seeds.count() < 1000
            || covered.iter().all(|what| total.get(what).is_some_and(|count| *count > 10)),
        "{total:?}"
    );
}

#[test]
fn they_hold_with_a_crash_at_each_single_point() {
    for seed in 0..4 {
        let points = simulate(seed, Crashes::At(u64::MAX))["point"];
        let crashes: u64 =
            (0..points).map(|point| simulate(seed, Crashes::At(point))["crash"]).sum();
        assert_eq!(crashes, points);
    }
}

#[test]
fn they_hold_when_a_retry_overtakes_a_checkpoint_or_a_cancel() {
    for seed in [6354, 47_133, 72_426, 162_377] {
        assert!(simulate(seed, Crashes::Random)["commit"] > 0);
    }
}

#[test]
fn they_hold_when_a_resume_overtakes_a_driver_or_a_child_is_given_up_twice() {
    for seed in [53_994, 324_743, 522_958] {
        assert!(simulate(seed, Crashes::Random)["child"] > 0);
    }
}

#[test]
fn they_hold_when_a_driver_dies_just_after_taking_a_slot() {
    assert!(simulate(564_746, Crashes::Random)["queued"] > 0);
}

#[test]
fn a_seed_gives_the_same_history_each_time() {
    for seed in 0..20 {
        assert_eq!(simulate(seed, Crashes::Random), simulate(seed, Crashes::Random));
    }
}
