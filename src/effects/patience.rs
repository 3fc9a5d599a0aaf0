//! How long to wait before asking again.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use k8s_openapi::jiff::{Timestamp, fmt::rfc2822::DateTimeParser};

/// The pause before the next look at something that a person has been setting up for this long.
pub fn pause(waited: Duration) -> Duration {
    jittered(match waited.as_secs() {
        ..300 => Duration::from_secs(5),
        300..900 => Duration::from_mins(1),
        _ => Duration::from_mins(5),
    })
}

/// Up to a tenth shorter, so that what began together drifts apart.
pub fn jittered(pause: Duration) -> Duration {
    let share = u8::try_from(RandomState::new().hash_one(()) % 100).unwrap_or_default();
    pause * (1000 - u32::from(share)) / 1000
}

/// Reads a `Retry-After`, which has seconds or a date.
pub fn retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    if !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit()) {
        return Some(Duration::from_secs(text.parse().unwrap_or(u64::MAX)));
    }
    let then = DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(then.duration_since(now).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tries_grow_rarer() {
        for (waited, longest) in [(0, 5), (299, 5), (300, 60), (899, 60), (900, 300), (90_000, 300)]
        {
            let (pause, longest) =
                (pause(Duration::from_secs(waited)), Duration::from_secs(longest));
            assert!((longest * 9 / 10..=longest).contains(&pause), "{waited}: {pause:?}");
        }
    }

    #[test]
    fn retry_after_has_seconds_or_a_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        for (text, seconds) in [
            ("120", Some(120)),
            ("99999999999999999999999", Some(u64::MAX)),
            ("Wed, 21 Oct 2015 07:29:30 GMT", Some(90)),
            ("Wed, 21 Oct 2015 07:00:00 GMT", Some(0)),
            ("-1", None),
            ("", None),
        ] {
            assert_eq!(retry_after(text, now), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
