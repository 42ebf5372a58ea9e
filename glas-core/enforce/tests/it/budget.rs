//! One budget for a whole run tree, whose requests may be under way together.

use std::cell::Cell;

use futures_util::FutureExt as _;
use futures_util::future::join_all;
use glas_catalog::{Limits, LongPromptPrices, Prices};
use glas_core::model::TokenUsage;
use glas_enforce::{Budget, RequestSize};

const PLENTY: Limits =
    Limits { max_tokens: u64::MAX, max_turns: 1000, timeout_seconds: 1, max_cost_usd: None };

fn budget(limits: Limits, parent: Option<&Budget>) -> Budget {
    Budget::new(limits, Some(Prices { input: 3.0, output: 15.0, ..Prices::default() }), parent)
}

fn size(input: u64, output_cap: Option<u64>) -> RequestSize {
    RequestSize { least_input: 0, expected_input: input, output_cap }
}

/// Lets the other requests go on while its reply is on its way. `None` if the budget refuses it.
async fn request(
    budget: &Budget,
    size: RequestSize,
    output: u64,
    delay: usize,
) -> Option<(TokenUsage, f64)> {
    let reserved = budget.reserve(size, || ()).await.ok()?;
    for _ in 0..=delay {
        tokio::task::yield_now().await;
    }
    let output = output.min(size.output_cap.unwrap_or(u64::MAX)).min(reserved.allowance());
    let (usage, cost) =
        budget.charge(TokenUsage { input: size.expected_input, output, ..TokenUsage::default() });
    Some((usage, cost.unwrap()))
}

#[tokio::test]
async fn twenty_subagents_at_their_cap_stay_within_a_dollar() {
    let root = budget(Limits { max_cost_usd: Some(1.0), ..PLENTY }, None);
    let children: Vec<_> = (0..20).map(|_| budget(PLENTY, Some(&root))).collect();
    let replies =
        children.iter().map(|child| request(child, size(1000, Some(32_000)), u64::MAX, 0));
    let spent: f64 = join_all(replies).await.into_iter().flatten().map(|(_, cost)| cost).sum();
    assert!((0.99..1.01).contains(&spent), "{spent}");
}

#[tokio::test]
async fn a_request_that_does_not_fit_waits_and_then_gets_its_whole_cap() {
    let root = budget(Limits { max_tokens: 100_000, ..PLENTY }, None);
    let (first, second) = (
        root.reserve(size(0, Some(40_000)), || ()).await,
        root.reserve(size(0, Some(40_000)), || ()).await,
    );
    let notices = Cell::new(0);
    let notice = || notices.set(notices.get() + 1);
    let mut third = Box::pin(root.reserve(size(0, Some(40_000)), notice));
    assert!(third.as_mut().now_or_never().is_none());
    // It would fit, and does not overtake.
    assert!(root.reserve(size(0, Some(1)), || ()).now_or_never().is_none());
    // What is only reserved is not spent, so it ends no run.
    root.check().unwrap();
    root.charge(TokenUsage { output: 500, ..TokenUsage::default() });
    drop(first.unwrap());
    let third = third.now_or_never().unwrap().unwrap();
    assert_eq!((second.unwrap().turn(), third.turn(), third.allowance()), (2, 3, 99_500));
    // Only the tree's first wait is told.
    assert!(root.reserve(size(0, Some(99_000)), notice).now_or_never().is_none());
    assert_eq!(notices.get(), 1);
}

#[tokio::test]
async fn a_retry_takes_no_turn_but_waits_for_room_and_gets_what_is_left() {
    let root = budget(Limits { max_tokens: 100_000, max_turns: 2, ..PLENTY }, None);
    let size = size(0, Some(40_000));
    let (failed, other) = (root.reserve(size, || ()).await, root.reserve(size, || ()).await);
    root.charge(TokenUsage { output: 40_000, ..TokenUsage::default() });
    drop(failed.unwrap());
    let mut retry = Box::pin(root.reserve_retry(size, 1, || ()));
    assert!(retry.as_mut().now_or_never().is_none());
    root.charge(TokenUsage { output: 40_000, ..TokenUsage::default() });
    drop(other.unwrap());
    let retry = retry.now_or_never().unwrap().unwrap();
    assert_eq!((retry.turn(), retry.allowance()), (1, 20_000));
}

#[tokio::test]
async fn each_limit_of_each_ancestor_binds() {
    for (limits, least_input, named) in [
        (Limits { max_turns: 1, ..PLENTY }, 0, "max_turns: 1"),
        (Limits { max_tokens: 2000, ..PLENTY }, 0, "max_tokens: 2000"),
        (Limits { max_tokens: 2500, ..PLENTY }, 500, "max_tokens: 2500"),
        (Limits { max_cost_usd: Some(0.018), ..PLENTY }, 0, "max_cost_usd: 0.018"),
    ] {
        let root = budget(limits, None);
        let grandchild = budget(PLENTY, Some(&budget(PLENTY, Some(&root))));
        request(&grandchild, size(1000, None), 1000, 0).await.unwrap();
        let error = grandchild
            .reserve(RequestSize { least_input, ..size(0, None) }, || ())
            .await
            .err()
            .unwrap();
        assert!(error.message.ends_with(named), "{error}");
    }
}

#[test]
fn each_kind_of_token_has_its_price_and_a_long_prompt_changes_all() {
    let long = LongPromptPrices {
        above_tokens: 1_000_000,
        input: 6.0,
        output: 20.0,
        ..Default::default()
    };
    let prices = Prices {
        input: 3.0,
        output: 15.0,
        cache_read: Some(0.3),
        cache_write: Some(3.75),
        cache_write_1h: Some(6.0),
        long_prompt: Some(LongPromptPrices { cache_read: Some(1.0), ..long }),
        ..Prices::default()
    };
    let budget = Budget::new(PLENTY, Some(prices), None);
    for (input, cache_write_1h, expected) in [
        (1_000_000, 0, 0.3 + 0.18 + 1.125 + 0.15),
        (1_000_000, 100_000, 0.3 + 0.18 + 0.75 + 0.6 + 0.15),
        (1_000_000, u64::MAX, 0.3 + 0.18 + 1.8 + 0.15),
        (1_000_001, 0, 0.600_006 + 0.6 + 1.8 + 0.2),
    ] {
        let usage = TokenUsage { input, cache_read: 600_000, cache_write: 300_000, output: 10_000 };
        let cost = budget.charge_billed(usage, cache_write_1h, None).1.unwrap();
        assert!((cost - expected).abs() < 1e-9, "{input}, {cache_write_1h}: {cost}");
    }
}

#[tokio::test]
async fn a_long_prompts_reply_is_capped_at_its_own_price() {
    let long = LongPromptPrices { above_tokens: 100, output: 20.0, ..Default::default() };
    let prices = Prices { output: 10.0, long_prompt: Some(long), ..Prices::default() };
    let budget = Budget::new(Limits { max_cost_usd: Some(1.0), ..PLENTY }, Some(prices), None);
    for (input, allowance) in [(100, 100_000), (101, 50_000)] {
        assert_eq!(budget.reserve(size(input, None), || ()).await.unwrap().allowance(), allowance);
    }
}

#[test]
fn a_providers_absurd_counts_end_the_run_and_nothing_worse() {
    let root = budget(Limits { max_tokens: 1_000_000, ..PLENTY }, None);
    let most = u64::MAX;
    let (usage, _) =
        root.charge(TokenUsage { input: most, cache_read: most, cache_write: most, output: most });
    assert_eq!((usage.cache_read, usage.cache_write), (usage.input, 0));
    root.check().unwrap_err();
}

#[tokio::test]
async fn however_requests_overlap_at_most_one_reply_passes_a_limit() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(60), 0);
    for _ in 0..200 {
        let limits = Limits {
            max_tokens: random.u64(1..600_000),
            max_cost_usd: Some(random.f64() * 5.0),
            ..PLENTY
        };
        let mut tree = vec![budget(limits, None)];
        for _ in 0..random.usize(..8) {
            tree.push(budget(PLENTY, random.choice(&tree)));
        }
        let requests: Vec<_> = (0..30)
            .map(|_| {
                let size = size(random.u64(..50_000), random.bool().then(|| random.u64(1..64_000)));
                request(
                    random.choice(&tree).unwrap(),
                    size,
                    random.u64(..64_000),
                    random.usize(..5),
                )
            })
            .collect();
        let replies: Vec<_> = join_all(requests).await.into_iter().flatten().collect();
        refused += 30 - replies.len();
        let (tokens, costs): (Vec<_>, Vec<_>) =
            replies.iter().map(|(usage, cost)| (usage.input + usage.output, *cost)).unzip();
        assert!(
            tokens.iter().sum::<u64>() - tokens.iter().max().unwrap_or(&0) <= limits.max_tokens
        );
        let dearest = costs.iter().copied().fold(0.0, f64::max);
        assert!(costs.iter().sum::<f64>() - dearest <= limits.max_cost_usd.unwrap());
    }
    assert!(refused > 1000, "the limits were seldom reached");
}
