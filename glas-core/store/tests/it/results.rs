//! The texts that calls gave back.

use glas_core::digest::Digest;
use glas_store::{Retention, Store};

use crate::TestStore;

on_both!(results_read_back_exactly_and_expire_in_steps);

async fn put(store: &Store, run_id: &str, texts: Vec<String>) {
    let run_id = run_id.to_owned();
    let written = store.write("a", move |store| {
        texts.into_iter().try_for_each(|text| store.put_result(&run_id, &Digest::of(&text), text))
    });
    written.await.unwrap();
}

/// What is stored, whatever its age.
async fn stored(store: &Store, run_id: &str, text: &str) -> Option<String> {
    let (run_id, digest) = (run_id.to_owned(), Digest::of(text));
    store.read(move |store| store.result(&run_id, &digest, Retention::default())).await.unwrap()
}

async fn results_read_back_exactly_and_expire_in_steps(fixture: TestStore) {
    let (store, [run, _]) = fixture.with_runs().await;
    let (id, odd) = (run.evidence.run_id.as_str(), "\0\u{1b}[2J\\u0000語");
    put(&store, id, (0..150).map(|number| number.to_string()).collect()).await;
    put(&store, id, [odd, odd, ""].map(String::from).into()).await;
    let for_days =
        |days| store.clone().with_retention(Retention { keep: true, keep_days: Some(days) });
    for_days(1).expire_results().await.unwrap();
    for text in ["0", odd, ""] {
        assert_eq!(stored(&store, id, text).await.as_deref(), Some(text));
    }
    assert_eq!(stored(&store, "run_other", odd).await, None);

    for_days(0).expire_results().await.unwrap();
    assert_eq!(stored(&store, id, "").await, None);
    put(&store, id, vec![odd.into()]).await;
    let forget = store.write("a", move |store| {
        store.append_relayed(&run.session_id, &"result".into())?;
        store.delete_session(&run.session_id)
    });
    forget.await.unwrap();
    assert_eq!(fixture.tables_in_use(), [""; 0]);
}
