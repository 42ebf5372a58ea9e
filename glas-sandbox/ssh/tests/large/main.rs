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
