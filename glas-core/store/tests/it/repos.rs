//! Finding runs by their repo, and sessions by the start of their id.

use std::path::Path;

use glas_core::Code;
use glas_store::Store;

use crate::TestStore;

on_both!(a_repos_newest_terminal_run_is_found_and_follows_its_session, a_sessions_id_may_be_short);

pub(crate) async fn newest(store: &Store, folder: &'static str) -> Option<String> {
    let found = store.read(|store| store.newest_terminal_run(Path::new(folder), None, |_| true));
    found.await.unwrap().map(|run| run.evidence.run_id)
}

async fn a_repos_newest_terminal_run_is_found_and_follows_its_session(fixture: TestStore) {
    let (store, [_, open]) = fixture.with_runs().await;
    for folder in ["/", "/mnt", "/mnt/source"] {
        assert_eq!(newest(&store, folder).await.as_ref(), Some(&open.evidence.run_id));
    }
    for folder in ["/mnt/sour", "/mnt/source/below"] {
        assert_eq!(newest(&store, folder).await, None);
    }
    let (mut run, id) = (open.clone(), open.session_id);
    let written = store.write("a", move |store| {
        let (repo, stranger) = (Path::new("/mnt/source"), "atm:other".parse()?);
        assert!(store.is_repo(repo)? && !store.is_repo(Path::new("/mnt"))?);
        assert_eq!(store.newest_terminal_run(repo, Some(&stranger), |_| true)?, None);
        assert_eq!(store.newest_terminal_run(repo, None, |_| false)?, None);
        run.evidence.run_id = "run_later".into();
        store.put_run(&run)?;
        store.mark_terminal_run(&run)?;
        store.update_session(&id, |stored| stored.session.repo = Some("/mnt/source-moved".into()))
    });
    written.await.unwrap();
    assert_eq!(newest(&store, "/mnt/source").await, None);
    assert_eq!(newest(&store, "/mnt/source-moved").await.unwrap(), "run_later");
}

async fn a_sessions_id_may_be_short(fixture: TestStore) {
    let (store, [run, _]) = fixture.with_runs().await;
    let written = store.write("a", move |store| {
        let mut session = store.find_session(" SES_", None)?;
        assert_eq!(session.session.id, run.session_id);
        for (name, actor) in [("", None), ("ses_x", None), ("ses_", Some("atm:other".parse()?))] {
            assert_eq!(store.find_session(name, actor.as_ref()).unwrap_err().code, Code::NOT_FOUND);
        }
        session.session.id = "ses_other".into();
        store.put_session(&session)?;
        assert_eq!(store.find_session("ses_", None).unwrap_err().code, Code::BAD_REQUEST);
        Ok(())
    });
    written.await.unwrap();
}
