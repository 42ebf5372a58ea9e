//! Durations.

/// A duration as records give it.
pub(crate) fn milliseconds(began: std::time::Instant) -> f64 {
    (began.elapsed().as_secs_f64() * 1e6).round() / 1e3
}
