//! Claims, timers and news: what workers are built on.

use futures_util::FutureExt;

use crate::*;

conformance!(
    a_claim_has_one_holder_and_fences_the_last,
    a_run_has_one_timer,
    a_watch_sees_another_handle_append,
    a_released_claim_fences_too,
    a_new_run_is_claimed_in_its_first_commit,
    workers_share_out_what_is_due,
    a_dead_workers_runs_are_inherited,
    news_names_the_runs_that_another_handle_changed,
    a_forgotten_run_leaves_nothing,
);

async fn a_claim_has_one_holder_and_fences_the_last(Pair { store, other, home: _home }: Pair) {
    let run = RunId::random();
    let first = granted(&store, &run).await;
    assert!(!first.inherited);
    assert!(matches!(other.claim(&run).await, Ok(Claimed::Held(_))));
    assert!(matches!(store.claim(&run).await, Ok(Claimed::Held(_))));
    drop(store);

    until(async || other.holder(&run).await.unwrap().is_none()).await;
    let second = granted(&other, &run).await;
    assert!(second.inherited);
    let mut stale = append(&run, 0);
    stale.under(&first);
    assert!(refused(other.commit(stale).await));

    other.commit(writing(Write::Release { run: run.clone() })).await.unwrap();
    assert!(!granted(&other, &run).await.inherited);
}

async fn a_run_has_one_timer(pair: Pair) {
    let a = RunId::random();
    let b = RunId::random();
    let c = RunId::random();
    for (run, due) in [(&a, Some(5)), (&b, Some(20)), (&c, Some(1)), (&a, Some(30)), (&c, None)] {
        let timer = Write::Timer { run: run.clone(), due: due.map(Timestamp::from_millis) };
        pair.store.commit(writing(timer)).await.unwrap();
    }
    assert_eq!(pair.store.due(Timestamp::from_millis(19), 9).await.unwrap(), []);
    assert_eq!(pair.store.due(Timestamp::from_millis(30), 9).await.unwrap(), [b, a]);
}

async fn a_watch_sees_another_handle_append(pair: Pair) {
    let run = RunId::random();
    let watch = async {
        pair.store.watch(&run, 0).await.unwrap();
        pair.store.journal(&run, 0).await.unwrap().len()
    };
    let (seen, committed) = tokio::join!(watch, pair.other.commit(append(&run, 0)));
    committed.unwrap();
    assert_eq!(seen, 1);
}

async fn a_released_claim_fences_too(pair: Pair) {
    let run = RunId::random();
    let claim = granted(&pair.store, &run).await;
    assert!(pair.other.holder(&run).await.unwrap().unwrap().starts_with("process "));
    pair.store.commit(under(&claim, writing(Write::Release { run: run.clone() }))).await.unwrap();
    assert!(refused(pair.store.commit(under(&claim, append(&run, 0))).await));
    assert_eq!(pair.other.holder(&run).await.unwrap(), None);
}

async fn a_new_run_is_claimed_in_its_first_commit(pair: Pair) {
    let run = RunId::random();
    let mut commit = due_at(&run, 1);
    let claim = commit.claim_new(&run);
    pair.store.commit(commit).await.unwrap();
    assert_eq!(pair.other.due(Timestamp::now(), 9).await.unwrap(), []);
    assert_eq!(pair.other.claim_due(Timestamp::now(), 9).await.unwrap(), []);
    pair.store.commit(under(&claim, append(&run, 1))).await.unwrap();
    assert!(pair.store.lost(&claim).now_or_never().is_none());
}

async fn workers_share_out_what_is_due(pair: Pair) {
    let runs: Vec<RunId> = (0..60).map(|_| RunId::random()).collect();
    for (run, due) in runs.iter().zip(0..) {
        pair.store.commit(due_at(run, due)).await.unwrap();
    }
    let now = Timestamp::from_millis(49);
    assert_eq!(pair.store.claim_due(now, 0).await.unwrap(), []);
    let mut claims = pair.store.claim_due(now, 2).await.unwrap();
    assert!(claims.iter().map(|claim| &claim.run).eq(&runs[..2]));
    while !pair.store.due(now, 1).await.unwrap().is_empty() {
        let (one, other) = tokio::join!(pair.store.claim_due(now, 7), pair.other.claim_due(now, 7));
        claims.extend(one.unwrap().into_iter().chain(other.unwrap()));
    }
    assert_eq!(claims.len(), 50);
    assert!(runs[..50].iter().all(|run| claims.iter().any(|claim| claim.run == *run)));
}

async fn a_dead_workers_runs_are_inherited(Pair { store, other, home: _home }: Pair) {
    let run = RunId::random();
    store.commit(due_at(&run, 1)).await.unwrap();
    let first = store.claim_due(Timestamp::now(), 9).await.unwrap().remove(0);
    drop(store);
    until(async || !other.due(Timestamp::now(), 9).await.unwrap().is_empty()).await;
    let second = Claim { epoch: first.epoch + 1, inherited: true, run };
    assert_eq!(other.claim_due(Timestamp::now(), 9).await.unwrap(), [second]);
}

async fn news_names_the_runs_that_another_handle_changed(pair: Pair) {
    let run = RunId::random();
    let claim = granted(&pair.other, &run).await;
    let mut cursor = pair.store.news(None).await.unwrap().cursor;
    let mut len = 0;
    // News may be missed, as it is before a listener has connected.
    until(async || {
        pair.other.commit(under(&claim, append(&run, len))).await.unwrap();
        let news = pair.store.news(Some(cursor)).await.unwrap();
        cursor = news.cursor;
        len += 1;
        news.runs == [run.clone()]
    })
    .await;
}

async fn a_forgotten_run_leaves_nothing(pair: Pair) {
    let run = RunId::random();
    let other = RunId::random();
    for commit in [due_at(&run, 1), append(&run, 1), due_at(&other, 2)] {
        pair.store.commit(commit).await.unwrap();
    }
    let claim = granted(&pair.store, &run).await;
    pair.other.commit(writing(Write::Forget { run: run.clone() })).await.unwrap();
    assert_eq!(pair.store.journal(&run, 1).await.unwrap(), []);
    assert_eq!(pair.store.journal(&other, 0).await.unwrap().len(), 1);
    assert_eq!(pair.store.due(Timestamp::now(), 9).await.unwrap(), [other]);
    assert!(refused(pair.store.commit(under(&claim, increment())).await));
}
