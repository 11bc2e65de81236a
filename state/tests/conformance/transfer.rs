//! Export and import.

use std::collections::BTreeSet;

use crate::*;

conformance!(
    an_export_goes_in_and_comes_out_the_same,
    a_bad_export_imports_nothing,
    an_import_that_was_cut_short_is_run_again,
    an_export_beside_a_writer_is_of_one_moment,
);

async fn exported(store: &Arc<dyn Store>) -> String {
    let scratch = TempDir::new().unwrap();
    let mut bytes = Vec::new();
    export(store, scratch.path(), async { Ok(Vec::new()) }, &mut bytes).await.unwrap();
    String::from_utf8(bytes).unwrap()
}

async fn imported(store: &Arc<dyn Store>, text: &str) -> Result<Tally, TransferError> {
    let scratch = TempDir::new().unwrap();
    let file = scratch.path().join("export");
    std::fs::write(&file, text).unwrap();
    import(store, scratch.path(), "forge/", &file).await
}

/// All but the first line, which has the export's own id and time.
fn content(text: &str) -> BTreeSet<&str> {
    text.lines().skip(1).collect()
}

/// A store with some of everything, and its export.
async fn sample() -> (Pair, String) {
    let pair = Pair::local().await;
    let run = RunId::random();
    let mut commit = due_at(&run, 7);
    let output = Json(serde_json::json!({"z": 0.1, "a": [null, u64::MAX, "\0"]}));
    let events = vec![Event::Step(0, StepEvent::Succeeded { output })];
    commit.append(&RunId::random(), 0, &Entry { at: Timestamp::now(), events }).unwrap();
    for table in Table::ALL {
        commit.put(table, "k\n", &format!("{table:?}").repeat(2000)).unwrap();
    }
    commit.put_raw(Table::Notes, "opaque", vec![255, 0]);
    for commit in [commit, append(&run, 1), increment()] {
        pair.store.commit(commit).await.unwrap();
    }
    granted(&pair.store, &run).await;
    for size in [0, 9, 1 << 20, (1 << 20) + 1] {
        pair.store.put_bytes(vec![7; size]).await.unwrap();
    }
    let text = exported(&pair.store).await;
    (pair, text)
}

async fn an_export_goes_in_and_comes_out_the_same(pair: Pair) {
    let (_source, text) = sample().await;
    let as_saved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n\r\n"));
    let tally = imported(&pair.store, &as_saved).await.unwrap();
    assert_eq!((tally.runs, tally.entries, tally.timers, tally.artifacts), (2, 3, 1, 4));
    assert_eq!(tally.rows as usize, Table::ALL.len(), "with one more, and without the census");
    assert!(content(&exported(&pair.other).await) == content(&text));
    assert_eq!(pair.other.claim_due(Timestamp::from_millis(7), 9).await.unwrap().len(), 1);

    pair.store.commit(increment()).await.unwrap();
    assert_eq!(imported(&pair.store, &text).await.unwrap(), tally);
    assert_eq!(pair.store.counter("n").await.unwrap(), 2);
    assert!(matches!(imported(&pair.store, &sample().await.1).await, Err(TransferError::Occupied)));
}

async fn a_bad_export_imports_nothing(pair: Pair) {
    let (_source, text) = sample().await;
    let without = |part: &str| {
        let lines: Vec<&str> = text.lines().filter(|line| !line.contains(part)).collect();
        lines.join("\n")
    };
    for (bad, cause) in [
        (String::new(), "not the start"),
        (without("mendloop_export"), "not the start"),
        (text.replacen("\"format\":", "\"format\":9", 1), "upgrade mendloop"),
        (without("{\"end\""), "cut short"),
        (text[..text.len() / 2].to_owned(), "EOF"),
        (without("\"position\":0"), "lacks the entry before 1"),
        (without("{\"counter\""), "should hold"),
        (text.replacen("\"bytes\":\"BwcH", "\"bytes\":\"BwcA", 1), "does not match its hash"),
        (text.replacen("\"run\":\"", "\"run\":\"../", 1), "not a run's id"),
        (text.repeat(2), "after the end"),
    ] {
        let refusal = imported(&pair.store, &bad).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
    assert_eq!(content(&exported(&pair.store).await).len(), 1);
}

async fn an_import_that_was_cut_short_is_run_again(pair: Pair) {
    let (_source, text) = sample().await;
    let file = pair.home.folder.path().join("export");
    std::fs::write(&file, &text).unwrap();
    import(&pair.store, &file.join("no-such-folder"), "forge/", &file).await.unwrap_err();
    assert!(is_importing(&pair.other).await.unwrap());
    pair.store.commit(increment()).await.unwrap();
    imported(&pair.other, &text).await.unwrap();
    assert!(!is_importing(&pair.store).await.unwrap());
    assert!(content(&exported(&pair.store).await) == content(&text));
}

async fn an_export_beside_a_writer_is_of_one_moment(pair: Pair) {
    let run = RunId::random();
    let write = async {
        for len in 0.. {
            let mut commit = append(&run, len);
            commit.write(Write::Add { counter: "n".into(), amount: 1 });
            commit.put(Table::Notes, &len.to_string(), &len).unwrap();
            pair.other.commit(commit).await.unwrap();
        }
    };
    let check = until(async || {
        let text = exported(&pair.store).await;
        let entries = text.matches("{\"entry\"").count();
        assert_eq!(text.matches("{\"row\"").count(), entries);
        assert!(entries == 0 || text.contains(&format!("\"value\":{entries}}}")));
        entries > 200
    });
    tokio::select! {
        () = write => {}
        () = check => {}
    }
}
