//! Numbers as exact decimals. No value ever passes through a float.

use bigdecimal::BigDecimal;
use serde_json::{Number, Value};

/// Far beyond any amount or id, and small enough that writing a number out in full is cheap.
const MAX_DIGITS: usize = 100;

/// The exact value of `number`. `None` if its length or scale exceeds [`MAX_DIGITS`].
pub fn exact(number: &Number) -> Option<BigDecimal> {
    let text = Some(number.as_str()).filter(|text| text.len() <= MAX_DIGITS)?;
    let decimal: BigDecimal = text.parse().ok()?;
    (decimal.fractional_digit_count().unsigned_abs() <= MAX_DIGITS as u64).then_some(decimal)
}

/// Whether two values are equal, taking `19.90` and `19.9` for the same number.
pub fn same_value(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => {
            left == right || exact(left).is_some_and(|left| Some(left) == exact(right))
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, a)| right.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => left == right,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("19.90", "19.9", true)]
    #[case("[1e3]", "[1000]", true)]
    #[case("9007199254740993", "9007199254740992", false)]
    #[case("1e999999999", "2e999999999", false)]
    #[case("1", "\"1\"", false)]
    fn numbers_compare_by_exact_value(
        #[case] left: Value,
        #[case] right: Value,
        #[case] same: bool,
    ) {
        assert_eq!(same_value(&left, &right), same);
    }
}
