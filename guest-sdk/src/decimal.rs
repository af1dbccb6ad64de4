//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;

/// A decimal number of up to 38 digits. Nothing is ever rounded: what does not fit is `None`.
///
/// `19.90` equals `19.9`, and each prints as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    units: i128,
    /// How many places the point stands to the left of the end of `units`.
    scale: i32,
}

/// Any 38 digits fit an `i128`.
const UNITS_LIMIT: u128 = 10u128.pow(38);
/// Keeps the printed form short.
const SCALE_LIMIT: u32 = 1000;

impl Decimal {
    /// `units` with `scale` decimal places: `Decimal::new(1990, 2)` is 19.90.
    pub const fn new(units: i64, scale: u8) -> Self {
        Self { units: units as i128, scale: scale as i32 }
    }

    /// Reads a number written as JSON writes them, such as `-19.90` or `1e3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let (sign, number) = number.strip_prefix('-').map_or((1, number), |rest| (-1, rest));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() || number.ends_with('.') || (whole.len() > 1 && whole.starts_with('0'))
        {
            return None;
        }
        let units = whole.chars().chain(fraction.chars()).try_fold(0i128, |units, digit| {
            units.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
        })?;
        Self::fitting(sign * units, i32::try_from(fraction.len()).ok()?.checked_sub(exponent)?)
    }

    /// The exact sum, if it fits.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Self::fitting(self.units_at(scale)?.checked_add(other.units_at(scale)?)?, scale)
    }

    /// The exact difference, if it fits.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { units: -other.units, ..other })
    }

    fn fitting(units: i128, scale: i32) -> Option<Self> {
        (units.unsigned_abs() < UNITS_LIMIT && scale.unsigned_abs() <= SCALE_LIMIT)
            .then_some(Self { units, scale })
    }

    /// The same number in the units of a scale that is at least its own.
    fn units_at(self, scale: i32) -> Option<i128> {
        match self.units {
            0 => Some(0),
            units => units.checked_mul(10i128.checked_pow(scale.abs_diff(self.scale))?),
        }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        // Only one side is scaled up. If it overflows, it is further from zero than the other can be.
        match (self.units_at(scale), other.units_at(scale)) {
            (Some(ours), Some(theirs)) => ours.cmp(&theirs),
            (None, _) => self.units.cmp(&0),
            (_, None) => 0.cmp(&other.units),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl From<i64> for Decimal {
    fn from(whole: i64) -> Self {
        Self::new(whole, 0)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.scale.unsigned_abs() as usize;
        let mut digits = self.units.unsigned_abs().to_string();
        if self.scale > 0 {
            digits.insert_str(0, &"0".repeat((places + 1).saturating_sub(digits.len())));
            digits.insert(digits.len() - places, '.');
        } else if self.units != 0 {
            digits.push_str(&"0".repeat(places));
        }
        f.pad_integral(self.units >= 0, "", &digits)
    }
}

#[cfg(test)]
mod tests {
    use bigdecimal::BigDecimal;
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    const ANY: &str = r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,18})?([eE][+-]?[0-9]{1,2})?";
    const MONEY: &str = r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,17})?";

    fn both(text: &str) -> (Decimal, BigDecimal) {
        (Decimal::parse(text).unwrap(), text.parse().unwrap())
    }

    proptest! {
        #[test]
        fn order_agrees_with_an_unbounded_implementation(a in ANY, b in ANY) {
            let ((a, big_a), (b, big_b)) = (both(&a), both(&b));
            prop_assert_eq!(a.cmp(&b), big_a.cmp(&big_b));
            prop_assert_eq!(a.to_string().parse::<BigDecimal>().unwrap(), big_a);
        }

        #[test]
        fn sums_and_differences_are_exact(a in MONEY, b in MONEY) {
            let ((a, big_a), (b, big_b)) = (both(&a), both(&b));
            prop_assert_eq!(both(&a.checked_add(b).unwrap().to_string()).1, &big_a + &big_b);
            prop_assert_eq!(both(&a.checked_sub(b).unwrap().to_string()).1, &big_a - &big_b);
        }
    }

    #[test]
    fn numbers_that_a_float_confuses_stay_apart() {
        assert!(both("9007199254740993").0 > both("9007199254740992").0);
        assert!(both("500.000000000000000001").0 > Decimal::from(500));
        assert_eq!(both("19.90").0, both("1.99e1").0);
        assert_eq!(both("19.90").0.to_string(), "19.90");
    }

    #[test]
    fn a_sum_that_does_not_fit_is_not_rounded() {
        assert_eq!(both("1e40").0.checked_add(Decimal::from(1)), None);
    }

    #[rstest]
    fn what_is_not_a_json_number_is_not_read(
        #[values(
            "",
            "-",
            "+1",
            ".5",
            "5.",
            "010",
            "1e",
            "1 ",
            "1.2.3",
            "--1",
            "NaN",
            "٣",
            "1e1001",
            "1e-2147483648"
        )]
        text: &str,
    ) {
        assert_eq!(Decimal::parse(text), None);
    }

    #[test]
    fn a_number_with_too_many_digits_is_not_read() {
        assert!(Decimal::parse(&"9".repeat(38)).is_some());
        assert_eq!(Decimal::parse(&"1".repeat(39)), None);
    }
}
