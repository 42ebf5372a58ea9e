//! Whatever changes, the real `git apply` and our own apply both reproduce it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::Path;

use fastrand::Rng;
use glas_checkpoint::ScanMode;

use crate::{Fixture, SNAPSHOT, apply, patch, shell, unapply};

const NAMES: [&[u8]; 7] = [b"a", b"b c", b"q\"\\", b"t\tn\n", b"\xff\xc3\xa9", b"-x ", b"d"];

fn scramble(folder: &Path, rng: &mut Rng, depth: u8) {
    for name in NAMES {
        let path = folder.join(OsStr::from_bytes(name));
        let old = if path.is_symlink() { None } else { fs::read(&path).ok() };
        if rng.u8(..4) == 0 {
            continue;
        }
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        match rng.u8(..8) {
            0 => {}
            1 => symlink(format!("nowhere{}", rng.u8(..2)), &path).unwrap(),
            2 if depth == 0 => {
                fs::create_dir(&path).unwrap();
                fs::write(path.join("kept"), "").unwrap();
                scramble(&path, rng, 1);
            }
            _ => {
                fs::write(&path, edited(old.unwrap_or_default(), rng)).unwrap();
                let mode = if rng.bool() { 0o755 } else { 0o644 };
                fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            }
        }
    }
}

fn edited(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.u8(..4) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..9)).min(bytes.len());
        let new: Vec<u8> = match rng.u8(..12) {
            0 => (0..rng.u8(..)).map(|_| rng.u8(..)).collect(),
            1 => (0..1500).flat_map(|_| format!("{}\n", rng.u16(..3000)).into_bytes()).collect(),
            _ => (0..rng.u8(..80)).map(|_| b"ab\n\n\r -\\"[rng.usize(..8)]).collect(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

#[test]
fn random_changes_round_trip() {
    for seed in 0..40 {
        let (mut rng, fixture) = (Rng::with_seed(seed), Fixture::plain(""));
        scramble(&fixture.path("src"), &mut rng, 0);
        let mut files = fixture.start();
        scramble(&fixture.path("session/files"), &mut rng, 0);
        let at = files.checkpoint(ScanMode::Incremental).unwrap().unwrap();
        let (old, new) = (fixture.user(SNAPSHOT), fixture.agent(SNAPSHOT));

        fs::write(fixture.path("patch"), patch(&files, 0, at).1).unwrap();
        fixture.user(&format!("cp -a . ../other; cd ../other; git apply ../patch # seed {seed}"));
        assert_eq!(shell(&fixture.path("other"), SNAPSHOT), new, "seed {seed}");
        apply(&mut files, at).unwrap();
        assert_eq!(fixture.user(SNAPSHOT), new, "seed {seed}");
        unapply(&mut files, at).unwrap();
        assert_eq!(fixture.user(SNAPSHOT), old, "seed {seed}");
    }
}

#[test]
fn a_patch_reads_as_gits_own_and_leaves_out_git_folders() {
    let fixture = Fixture::repo("seq 9000 >long; git add long; git commit -qm long");
    let mut files = fixture.start_in("src", &["hook"]);
    let at = fixture.call(&mut files, "sed -i '5d;9s/$/x/;8000d' long; printf 2 >a; chmod +x d/b");
    let gits = fixture.agent("git diff");
    let later = fixture.call(&mut files, "mkdir -p d/.GIT d/.git; touch d/.GIT/hook d/.git/hook");
    assert_eq!(files.changes(at, later).unwrap().len(), 2);
    assert_eq!(String::from_utf8(patch(&files, 0, later).1).unwrap().trim(), gits);
    assert_eq!(apply(&mut files, later).unwrap(), "Modified a, Modified d/b, Modified long");
}

#[test]
fn a_private_mode_shows_in_a_patch_that_git_takes() {
    let fixture = Fixture::repo("");
    let mut files = fixture.start();
    let at = fixture.call(&mut files, "chmod 600 a; (umask 077; echo k >key); chmod 666 d/b");
    let (changed, text) = patch(&files, 0, at);
    assert_eq!(changed, "Modified a, Added key");
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("new mode 100600") && text.contains("new file mode 100600"), "{text}");
    fs::write(fixture.path("patch"), text).unwrap();
    assert_eq!(fixture.user("git apply ../patch; cat key"), "k");
}

#[test]
fn the_largest_files_are_named_and_a_small_edit_of_a_large_one_is_shown() {
    let fixture =
        Fixture::plain("for n in 1 2 3; do yes $(seq -s- 200) | head -c 6000000 >text$n; done");
    let mut files = fixture.start();
    let at = fixture
        .call(&mut files, "for n in 1 2 3; do echo more >>text$n; done; truncate -s 33M big");
    let made = files.patch(0, at, |_| true).unwrap();
    assert_eq!((made.files.len(), made.omitted), (4, vec!["big".to_owned()]));
    assert!(made.text.unwrap().metadata().unwrap().len() < 20_000);
    apply(&mut files, at).unwrap();
    assert_eq!(fixture.user("stat -c %s big"), (33 << 20).to_string());
}
