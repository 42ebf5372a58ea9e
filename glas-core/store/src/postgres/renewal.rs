//! A process's second connection: it renews the leases and receives notifications. Each of its
//! statements commits by itself, so a paused process leaves no lock behind, and each may be repeated.

use std::sync::{Arc, Weak};

use glas_core::Result;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::{AsyncMessage, Client};

use super::address::{Address, Driver};
use super::{RECONNECT_INTERVAL, commit_marker};
use crate::lease::Leases;

/// Renewals in the time that a lease lasts.
const RENEWALS: u32 = 8;

const RENEW: &str =
    "UPDATE leases SET expires = clock_timestamp() + $3::bigint * interval '1 millisecond'
    WHERE name IN (SELECT name FROM leases WHERE name = ANY ($1) AND token = ANY ($2)
        AND expires > clock_timestamp() FOR UPDATE SKIP LOCKED)
    RETURNING token";
const FOLLOW: &str = "UPDATE leases SET followed = TRUE
    WHERE name IN (SELECT name FROM leases WHERE name = ANY ($1) AND NOT followed FOR UPDATE SKIP LOCKED)
    RETURNING name";

/// Renews `leases` for as long as the store has a handle. It has a thread of its own, so that a busy
/// process is not taken for a dead one.
pub(super) fn start(address: Address, leases: Weak<Leases>) -> Result<()> {
    let runtime = super::runtime()?;
    let work = async move {
        while leases.strong_count() > 0 {
            if let Ok((client, driver)) = address.connect().await {
                tokio::select! {
                    () = listen(driver, &leases) => {}
                    _ = renew_and_follow(&client, &leases) => {}
                }
            }
            sleep(RECONNECT_INTERVAL).await;
        }
    };
    std::thread::Builder::new().name("leases".into()).spawn(move || runtime.block_on(work))?;
    Ok(())
}

async fn listen(mut driver: Driver, leases: &Weak<Leases>) {
    while let Some(Ok(message)) = std::future::poll_fn(|task| driver.poll_message(task)).await {
        if let (AsyncMessage::Notification(notice), Some(leases)) = (message, leases.upgrade()) {
            match notice.channel() {
                "glas_ring" => leases.wake(notice.payload()),
                _ => leases.tell_followers(notice.payload()),
            }
        }
    }
}

/// Returns when the connection fails or stalls, or the store is gone.
async fn renew_and_follow(client: &Client, leases: &Weak<Leases>) -> Option<()> {
    let (length, new_follower) =
        leases.upgrade().map(|leases| (leases.length, Arc::clone(&leases.new_follower)))?;
    let listen = client.batch_execute("LISTEN glas_ring; LISTEN glas_written");
    timeout(length / 3, listen).await.ok()?.ok()?;
    // A wake-up may have been sent while nobody listened.
    leases.upgrade()?.live().iter().for_each(|held| held.wake_up.notify_one());
    // Tidying may fail without harm, and the next connection tries again.
    let _ = timeout(length / RENEWALS, client.batch_execute(commit_marker::REMOVE_EXPIRED)).await;
    let mut due = Instant::now();
    loop {
        let current = leases.upgrade()?;
        if due <= Instant::now() {
            due = Instant::now() + length / RENEWALS;
            timeout(length / 3, renew(client, &current)).await.ok()?.ok()?;
        }
        timeout(length / 3, follow(client, &current)).await.ok()?.ok()?;
        drop(current);
        let _ = tokio::time::timeout_at(due, new_follower.notified()).await;
    }
}

async fn renew(client: &Client, leases: &Leases) -> Result<(), tokio_postgres::Error> {
    let (asked, live) = (Instant::now(), leases.live());
    if live.is_empty() {
        return Ok(());
    }
    let (names, tokens): (Vec<_>, Vec<_>) =
        live.iter().map(|held| (&held.name, &held.token)).unzip();
    let rows = client.query(RENEW, &[&names, &tokens, &leases.milliseconds()]).await?;
    let renewed: std::collections::HashSet<&str> =
        rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
    for held in live.iter().filter(|held| held.is_live() && renewed.contains(&*held.token)) {
        held.until.send_replace(leases.end(asked));
    }
    Ok(())
}

/// Asks the owners of the followed sessions to send a notification with each write. They sent none
/// for what they wrote until now, so the followers are told to read once.
async fn follow(client: &Client, leases: &Leases) -> Result<(), tokio_postgres::Error> {
    let followed = leases.followed();
    if !followed.is_empty() {
        for row in client.query(FOLLOW, &[&followed]).await? {
            leases.tell_followers(row.try_get(0)?);
        }
    }
    Ok(())
}
