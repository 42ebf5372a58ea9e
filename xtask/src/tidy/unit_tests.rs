//! No unit test is in a library whose tests are turned off, where it would never run.

use anyhow::Result;

use crate::{files_below, project_files, root};

pub(super) fn faults() -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for manifest in project_files("*Cargo.toml")? {
        if !turns_tests_off(&fs_err::read_to_string(&manifest)?) {
            continue;
        }
        for file in files_below(&manifest.with_file_name("src"))? {
            if fs_err::read_to_string(&file)?.contains("#[cfg(test)]") {
                let file = file.strip_prefix(root())?.display();
                faults
                    .push(format!("{file} has tests, but its crate's `[lib]` has `test = false`"));
            }
        }
    }
    Ok(faults)
}

fn turns_tests_off(manifest: &str) -> bool {
    let lib = manifest.lines().skip_while(|line| *line != "[lib]").skip(1);
    lib.take_while(|line| !line.starts_with('[')).any(|line| line == "test = false")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_librarys_own_setting_counts() {
        assert!(super::turns_tests_off("[lib]\ndoctest = false\ntest = false\n"));
        assert!(!super::turns_tests_off("[lib]\ndoctest = false\n\n[[test]]\ntest = false\n"));
    }
}
