use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Number;

/// An amount in cents. In JSON it is a number with two decimals, and at no point a float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Money(pub(crate) u64);

impl Money {
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    fn parse(text: &str) -> Option<Self> {
        let (units, cents) = text.split_once('.').unwrap_or((text, ""));
        let cents = Some(cents.trim_end_matches('0')).filter(|cents| cents.len() <= 2)?;
        format!("{units}{cents:0<2}").parse().ok().map(Self)
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = format!("{}.{:02}", self.0 / 100, self.0 % 100);
        text.parse::<Number>().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Number::deserialize(deserializer)?.as_str())
            .ok_or_else(|| de::Error::custom("expected an amount in whole cents, such as 19.90"))
    }
}
