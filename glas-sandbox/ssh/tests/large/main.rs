//! The provider against a real sshd.
#![cfg(test)]

mod changes;
mod faults;
mod host_paths;
mod logins;
mod runs;
mod support;
mod untrusted;

use support::Remote;

mod plain {
    glas_testkit::sandbox_tests!(super::Remote::with(|_| {}), super::Remote::handed_down);
}

mod in_bubblewrap {
    glas_testkit::sandbox_tests!(
        super::Remote::with(|config| config.bubblewrap = true),
        super::Remote::handed_down
    );
}

#[tokio::test]
async fn the_temporary_folder_and_the_shell_are_as_in_a_local_sandbox() {
    use glas_testkit::sandbox::{files, programs};
    for bubblewrap in [false, true] {
        let remote = Remote::with(|config| {
            config.bubblewrap = bubblewrap;
            config.env.insert("PATH".into(), "/own/bin:/usr/bin:/bin".into());
            if bubblewrap {
                config.env.insert("TMPDIR".into(), "/tmp".into());
            }
        });
        files::the_temporary_folder_is_shared_with_programs(&remote).await;
        programs::the_shell_is_bash_and_a_login_keeps_the_path(&remote).await;
    }
}
