//! The two clocks: awake time for deadlines, and the date for records.

use std::time::{Duration, UNIX_EPOCH};

/// A reading of both clocks.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// Since the epoch.
    pub date: Duration,
    /// Since some fixed moment, without the time that the machine slept.
    pub awake: Duration,
}

impl Clock {
    pub fn system() -> Self {
        Self { date: date(), awake: awake() }
    }
}

/// Time spent awake since some fixed moment.
#[cfg(unix)]
pub fn awake() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

/// Time spent awake since some fixed moment. Here `Instant` may run on while the machine sleeps.
#[cfg(windows)]
pub fn awake() -> Duration {
    use windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime;
    let mut tenths_of_micros = 0;
    // SAFETY: the result outlives the call, which fails only for a null pointer.
    unsafe { QueryUnbiasedInterruptTime(&mut tenths_of_micros) };
    Duration::from_micros(tenths_of_micros / 10)
}

/// The wall clock, as time since the epoch.
pub fn date() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Waits for `length` of awake time, counted from this call.
pub fn sleep(length: Duration) -> impl Future<Output = ()> {
    sleep_until(awake().saturating_add(length))
}

/// Waits until `awake()` reaches `deadline`.
pub async fn sleep_until(deadline: Duration) {
    const LONGEST_STEP: Duration = Duration::from_secs(24 * 60 * 60);
    // Checking again keeps this right where tokio's clock runs on while the machine is suspended.
    while let Some(left) = deadline.checked_sub(awake()).filter(|left| !left.is_zero()) {
        tokio::time::sleep(left.min(LONGEST_STEP)).await;
    }
}

/// `None` if `work` has not ended within `length`. Time for which the host was suspended is not
/// held against it: the wait is made in steps, and a suspension can use up only one.
pub async fn timeout<T>(length: Duration, work: impl Future<Output = T>) -> Option<T> {
    const STEPS: u32 = 4;
    let time_is_up = async {
        for _ in 0..STEPS {
            sleep(length / STEPS).await;
        }
    };
    tokio::select! {
        biased;
        done = work => Some(done),
        () = time_is_up => None,
    }
}
