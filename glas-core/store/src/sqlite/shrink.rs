//! Giving the file's unused pages back to the disk, while other processes go on writing.

use std::time::{Duration, Instant};

use glas_core::{Code, Error, Result};

use super::{BUSY_TIMEOUT, FILE, Sqlite, long_write};
use crate::engine::{Access, Engine};
use crate::transaction::transact;
use crate::{Durability, Store};

const PAGES_A_STEP: u32 = 512;
/// Writers are kept out while the log waits for its readers.
const LOG_TIMEOUT: Duration = Duration::from_millis(250);
/// The value of `auto_vacuum` in a file that can shrink in steps.
const INCREMENTAL: u32 = 2;

impl Store {
    /// Makes the SQLite file and its log no larger than what they hold. PostgreSQL sees to that itself.
    /// After an error the store is sound, and reuses the room that it keeps.
    pub async fn shrink(&self) -> Result<()> {
        if self.is_shared() {
            return Ok(());
        }
        // What is queued may free more.
        self.read(|_| Ok(())).await?;
        let (file, reserve) = (self.folder.join(FILE), self.reserve.clone());
        // On a connection of its own, so that this process's runs go on too.
        crate::blocking(move || Sqlite::open(&file, &reserve)?.shrink()).await
    }
}

impl Sqlite {
    fn shrink(&self) -> Result<()> {
        self.empty_log()?;
        if self.number("freelist_count")? == 0 {
            return Ok(());
        }
        if self.number("auto_vacuum")? == INCREMENTAL {
            self.shrink_in_steps()?;
        } else {
            self.rebuild()?;
        }
        self.empty_log()
    }

    fn shrink_in_steps(&self) -> Result<()> {
        let step = format!("PRAGMA incremental_vacuum({PAGES_A_STEP})");
        for _ in 0..self.number("freelist_count")?.div_ceil(PAGES_A_STEP) {
            let began = Instant::now();
            transact(self, Access::Write(Durability::Ordered), &[], |store| {
                store.each(&step, &[], |_| Ok(()))
            })?;
            let held = began.elapsed();
            self.copy_log("PASSIVE")?;
            // Other writers do not queue but try again, so they need a gap.
            std::thread::sleep(held);
        }
        Ok(())
    }

    /// A file that was made at format 1 cannot shrink in steps until it has been written afresh.
    fn rebuild(&self) -> Result<()> {
        let pages = self.number("page_count")?.saturating_sub(self.number("freelist_count")?);
        // There is a temporary copy, and another in the log.
        let needed = 2 * u64::from(pages) * u64::from(self.number("page_size")?);
        if self.reserve.free().is_some_and(|free| free < needed) {
            let cause = format!("the disk has no room to rebuild the store {}", self.name);
            return Err(Error::new(Code::STORE_UNAVAILABLE, cause).hint(format!(
                "free {} MiB, and run `glas-harness gc --journals --yes` again",
                needed.div_ceil(1 << 20)
            )));
        }
        let _lock = long_write::begin(&self.file)?;
        self.batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    }

    /// A log that is still being read stays, and is cut when it next starts over.
    fn empty_log(&self) -> Result<()> {
        self.copy_log("PASSIVE")?;
        self.checked(self.connection.busy_timeout(LOG_TIMEOUT))?;
        let emptied = self.copy_log("TRUNCATE");
        self.checked(self.connection.busy_timeout(BUSY_TIMEOUT)).and(emptied)
    }

    fn copy_log(&self, mode: &str) -> Result<()> {
        self.query(&format!("PRAGMA wal_checkpoint({mode})"), &[], &mut |_| Ok(()))
    }

    fn number(&self, pragma: &str) -> Result<u32> {
        self.checked(self.connection.pragma_query_value(None, pragma, |row| row.get(0)))
    }
}
