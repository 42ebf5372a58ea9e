//! One budget of turns, tokens and money for a run and all its subagents.
//!
//! A request is charged only when its reply arrives. So that requests which are under way together
//! cannot spend the same remainder, each first reserves the most that it is expected to cost. One
//! that does not fit beside the others waits for them. It is not given a lower output cap, which
//! would cut its reply short although the others seldom use what they reserved.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use glas_catalog::{Limits, Prices, Rates};
use glas_core::model::TokenUsage;
use glas_core::{Code, Error, Result};
use glas_journal::lock;
use tokio::sync::watch;

/// More than any real request, and small enough that sums stay exact in a record.
const MOST_TOKENS: u64 = u32::MAX as u64;
/// What is reserved for a reply that has no cap. No current model gives a longer one.
const UNCAPPED_OUTPUT: u64 = 128_000;

/// A run's own account and each of its ancestors'. Whatever it spends, they all spend.
#[derive(Clone)]
pub struct Budget {
    /// The root's comes first, which is the order of locking.
    accounts: Vec<Arc<Mutex<Account>>>,
    prices: Option<Arc<Prices>>,
    waiting: Arc<WaitingRequests>,
}

/// The whole run tree shares it.
#[derive(Default)]
struct WaitingRequests {
    /// Requests take their turns in order, so that small ones cannot starve a large one.
    first_in_line: tokio::sync::Mutex<()>,
    /// Changes whenever a reservation ends.
    freed: watch::Sender<()>,
    has_waited: AtomicBool,
}

/// What is known of a request before it is sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestSize {
    /// Its input is at least this many tokens. It is refused if the budget cannot pay for those.
    pub least_input: u64,
    /// An estimate of its input, which only decides whether it must wait for other requests.
    pub expected_input: u64,
    /// The most tokens that it lets the reply have, if it sets a cap.
    pub output_cap: Option<u64>,
}

/// A turn whose request is under way. Dropping it frees what it has reserved.
pub struct BudgetReservation<'a> {
    budget: &'a Budget,
    amount: Amount,
    turn: u64,
    allowance: u64,
}

struct Account {
    limits: Limits,
    turns: u64,
    spent: Amount,
    reserved: Amount,
    reservations: usize,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    tokens: u64,
    cost: f64,
}

impl Budget {
    pub fn new(limits: Limits, prices: Option<Prices>, parent: Option<&Self>) -> Self {
        let mut accounts = parent.map(|parent| parent.accounts.clone()).unwrap_or_default();
        let (spent, reserved) = Default::default();
        accounts
            .push(Arc::new(Account { limits, turns: 0, spent, reserved, reservations: 0 }.into()));
        let waiting = parent.map(|parent| Arc::clone(&parent.waiting)).unwrap_or_default();
        Self { accounts, prices: prices.map(Arc::new), waiting }
    }

    /// Whether this run or an ancestor limits cost, so that a subagent must have prices.
    pub fn limits_cost(&self) -> bool {
        self.accounts.iter().any(|account| lock(account).limits.max_cost_usd.is_some())
    }

    /// Takes a turn, once the request fits beside those under way. It fails if a limit is reached.
    /// `on_first_wait` is called if this is the run tree's first request that has to wait.
    pub async fn reserve(
        &self,
        size: RequestSize,
        on_first_wait: impl Fn(),
    ) -> Result<BudgetReservation<'_>> {
        self.wait_for_room(size, None, on_first_wait).await
    }

    /// Reserves for another attempt at `turn`, after one that was charged and thrown away. That takes
    /// no further turn. The caller must have dropped the turn's earlier reservation.
    pub async fn reserve_retry(
        &self,
        size: RequestSize,
        turn: u64,
        on_first_wait: impl Fn(),
    ) -> Result<BudgetReservation<'_>> {
        self.wait_for_room(size, Some(turn), on_first_wait).await
    }

    async fn wait_for_room(
        &self,
        size: RequestSize,
        retried_turn: Option<u64>,
        on_first_wait: impl Fn(),
    ) -> Result<BudgetReservation<'_>> {
        let _first = self.waiting.first_in_line.lock().await;
        let mut freed = self.waiting.freed.subscribe();
        loop {
            if let Some(reservation) = self.try_reserve(size, retried_turn)? {
                return Ok(reservation);
            }
            if !self.waiting.has_waited.swap(true, Ordering::Relaxed) {
                on_first_wait();
            }
            // The sender is our own, so this cannot fail.
            let _ = freed.changed().await;
        }
    }

    /// Counts a reply by its tokens alone. Returns the usage as it was counted, and its cost where
    /// there are prices.
    pub fn charge(&self, reported: TokenUsage) -> (TokenUsage, Option<f64>) {
        self.charge_billed(reported, 0, None)
    }

    /// As [`charge`](Self::charge), where `cache_write_1h` of the tokens written are cached for an
    /// hour. The provider's own `cost_usd` counts in place of the prices.
    pub fn charge_billed(
        &self,
        reported: TokenUsage,
        cache_write_1h: u64,
        cost_usd: Option<f64>,
    ) -> (TokenUsage, Option<f64>) {
        let input = reported.input.min(MOST_TOKENS);
        let cache_read = reported.cache_read.min(input);
        let cache_write = reported.cache_write.min(input - cache_read);
        let usage =
            TokenUsage { input, cache_read, cache_write, output: reported.output.min(MOST_TOKENS) };
        let mut amount = self.amount(usage, cache_write_1h.min(cache_write));
        amount.cost = cost_usd.unwrap_or(amount.cost);
        for account in &self.accounts {
            lock(account).spent.add(amount);
        }
        (usage, (cost_usd.is_some() || self.prices.is_some()).then_some(amount.cost))
    }

    /// Fails once more has been spent than some profile allows.
    pub fn check(&self) -> Result<()> {
        self.accounts.iter().try_for_each(|account| {
            let account = lock(account);
            account.check(account.spent)
        })
    }

    /// `None` means that the request must wait. One that is alone never has to.
    fn try_reserve(
        &self,
        size: RequestSize,
        retried_turn: Option<u64>,
    ) -> Result<Option<BudgetReservation<'_>>> {
        let least = size.least_input.min(MOST_TOKENS);
        // The cheapest that a request can be is all of it cached.
        let least =
            self.amount(TokenUsage { input: least, cache_read: least, ..Default::default() }, 0);
        let input = size.expected_input.max(size.least_input).min(MOST_TOKENS);
        let mut accounts: Vec<_> = self.accounts.iter().map(|account| lock(account)).collect();
        let mut allowance = u64::MAX;
        for account in &accounts {
            if retried_turn.is_none() && account.turns >= account.limits.max_turns {
                return Err(limit_exceeded("max_turns", account.limits.max_turns));
            }
            allowance = allowance.min(account.allowance(least, self.rates(input))?);
        }
        let output = size.output_cap.unwrap_or(UNCAPPED_OUTPUT).min(allowance).min(MOST_TOKENS);
        let [plain, written] = [0, input].map(|cache_write| {
            self.amount(TokenUsage { input, cache_read: 0, cache_write, output }, cache_write)
        });
        let amount = if written.cost > plain.cost { written } else { plain };
        if !accounts.iter().all(|account| account.has_room_for(amount)) {
            return Ok(None);
        }
        let mut turn = 0;
        for account in &mut accounts {
            account.turns += u64::from(retried_turn.is_none());
            account.reservations += 1;
            account.reserved.add(amount);
            turn = retried_turn.unwrap_or(account.turns);
        }
        Ok(Some(BudgetReservation { budget: self, amount, turn, allowance }))
    }

    fn rates(&self, prompt_tokens: u64) -> Option<Rates> {
        self.prices.as_ref().map(|prices| prices.rates(prompt_tokens))
    }

    #[expect(clippy::cast_precision_loss, reason = "counts are capped far below 2^53")]
    fn amount(&self, usage: TokenUsage, cache_write_1h: u64) -> Amount {
        let rates = self.rates(usage.input).unwrap_or_default();
        let items = [
            (usage.input - usage.cache_read - usage.cache_write, rates.input),
            (usage.cache_read, rates.cache_read),
            (usage.cache_write - cache_write_1h, rates.cache_write),
            (cache_write_1h, rates.cache_write_1h),
            (usage.output, rates.output),
        ];
        let cost = items.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>();
        Amount { tokens: usage.input + usage.output, cost: cost / 1e6 }
    }
}

impl Account {
    /// The most output tokens that it can pay for after `input`.
    fn allowance(&self, input: Amount, rates: Option<Rates>) -> Result<u64> {
        let limits = self.limits;
        let tokens = limits.max_tokens.saturating_sub(self.spent.tokens + input.tokens);
        if tokens == 0 {
            return Err(limit_exceeded("max_tokens", limits.max_tokens));
        }
        let Some((cap, rates)) = limits.max_cost_usd.zip(rates) else { return Ok(tokens) };
        match tokens_for(cap - self.spent.cost - input.cost, rates.output) {
            0 => Err(limit_exceeded("max_cost_usd", cap)),
            affordable => Ok(tokens.min(affordable)),
        }
    }

    fn has_room_for(&self, amount: Amount) -> bool {
        let mut total = self.spent;
        total.add(self.reserved);
        total.add(amount);
        self.reservations == 0 || self.check(total).is_ok()
    }

    fn check(&self, Amount { tokens, cost }: Amount) -> Result<()> {
        let Limits { max_tokens, max_cost_usd, .. } = self.limits;
        match max_cost_usd {
            _ if tokens > max_tokens => Err(limit_exceeded("max_tokens", max_tokens)),
            Some(cap) if cost > cap => Err(limit_exceeded("max_cost_usd", cap)),
            _ => Ok(()),
        }
    }
}

impl Amount {
    fn add(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.cost += more.cost;
    }
}

impl BudgetReservation<'_> {
    /// The turn's number in its own run.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// The most tokens that the budget leaves for the reply.
    pub fn allowance(&self) -> u64 {
        self.allowance
    }
}

impl Drop for BudgetReservation<'_> {
    fn drop(&mut self) {
        for account in &self.budget.accounts {
            let mut account = lock(account);
            account.reservations -= 1;
            account.reserved.tokens -= self.amount.tokens;
            account.reserved.cost -= self.amount.cost;
        }
        self.budget.waiting.freed.send_replace(());
    }
}

/// The error that ends a run at one of its profile's `limits`.
pub fn limit_exceeded(limit: &str, value: impl Display) -> Error {
    Error::new(Code::LIMIT_EXCEEDED, format!("the run reached its limit, {limit}: {value}")).hint(
        format!("continue the session in a new run, or raise `limits.{limit}` in the profile"),
    )
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "the cast saturates at both ends"
)]
fn tokens_for(money: f64, price: f64) -> u64 {
    (money * 1e6 / price) as u64
}
