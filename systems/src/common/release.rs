//! A release's number.

use std::fmt;

use itertools::Itertools;
use shakedown_nemesis::SpecError;

use crate::system::refuse;

/// Its major, minor and patch numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Release(pub(crate) u32, pub(crate) u32, pub(crate) u32);

impl Release {
    /// Reads all three numbers, as in `4.2.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor, patch) = text.split('.').map(|it| it.parse().ok()).collect_tuple()?;
        Some(Self(major?, minor?, patch?)).filter(|it| it.to_string() == text)
    }

    /// Whether it has a fix that came with these releases: the first of each series that got it.
    pub fn has_fix(self, fixed: &[Self]) -> bool {
        let is_later_patch = |fix: &Self| (fix.0, fix.1) == (self.0, self.1) && self >= *fix;
        fixed.iter().any(is_later_patch) || fixed.iter().max().is_some_and(|last| self >= *last)
    }

    /// Reads a test's `system.version`.
    pub(crate) fn of_test(
        version: &str,
        oldest: Self,
        example: impl fmt::Display,
    ) -> Result<Self, SpecError> {
        match Self::parse(version) {
            Some(release) if release >= oldest => Ok(release),
            _ => refuse(
                &["system", "version"],
                format!(
                    "write all three numbers of a release from {oldest} on, as in {example}, or name your own build"
                ),
            ),
        }
    }
}

impl TryFrom<String> for Release {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a release such as `4.2.1`")
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_reaches_later_patches_and_all_that_follows_the_last_series() {
        let fixed = [Release(3, 9, 1), Release(4, 1, 2)];
        let has_fix = |text| Release::parse(text).unwrap().has_fix(&fixed);
        assert!(["3.9.1", "3.9.2", "4.1.2", "4.2.0"].into_iter().all(has_fix));
        assert!(!["3.8.9", "3.9.0", "4.0.5", "4.1.1"].into_iter().any(has_fix));
        assert!(!Release(9, 0, 0).has_fix(&[]));
    }

    #[test]
    fn only_a_whole_number_that_is_new_enough_names_a_release() {
        let oldest = Release(3, 6, 0);
        assert_eq!(Release::of_test("3.10.1", oldest, oldest).ok(), Some(Release(3, 10, 1)));
        for version in ["3.5.2", "4.2", "4.2.1.0", "4.02.1", "+4.2.1", "4.2.1; id", "latest"] {
            assert!(Release::of_test(version, oldest, oldest).is_err(), "{version}");
        }
    }
}
