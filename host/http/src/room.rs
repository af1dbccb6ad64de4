//! A bound on the bytes of bodies that are in memory at once: replies', or requests'.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use countersign_core::digest::Digest;
use countersign_core::sync::lock;

/// A body up to this size is not counted, so large ones never keep a record from being read.
const FREE_BYTES: usize = 64 << 10;

/// Which bound a reservation would pass.
pub enum Full {
    Share,
    Total,
}

pub struct Room {
    size: usize,
    /// By the digest of the owner, which may be a credential.
    taken: Mutex<HashMap<Digest, usize>>,
}

/// The room that one body takes, until this is dropped.
#[derive(Default)]
pub struct Reservation {
    owner: Option<(Arc<Room>, Digest)>,
    bytes: usize,
}

impl Room {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, taken: Mutex::default() })
    }

    /// Grows `reservation` to `bytes`. One `owner` may take half of the room.
    pub fn reserve(
        self: &Arc<Self>,
        reservation: &mut Reservation,
        owner: &str,
        bytes: usize,
    ) -> Result<(), Full> {
        if bytes <= FREE_BYTES.max(reservation.bytes) {
            return Ok(());
        }
        let new_owner = || (Arc::clone(self), Digest::of(owner));
        let owner = reservation.owner.get_or_insert_with(new_owner).1;
        let (mut taken, more) = (lock(&self.taken), bytes - reservation.bytes);
        let own = taken.get(&owner).unwrap_or(&0) + more;
        if own > self.size / 2 {
            return Err(Full::Share);
        }
        if taken.values().sum::<usize>() + more > self.size {
            return Err(Full::Total);
        }
        taken.insert(owner, own);
        reservation.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Some((room, owner)) = &self.owner else { return };
        let mut taken = lock(&room.taken);
        taken.entry(*owner).and_modify(|own| *own -= self.bytes);
        taken.retain(|_, own| *own > 0);
    }
}

/// A reply's body, which counts against the bound while it lives.
pub struct Held<T> {
    pub(crate) value: T,
    pub(crate) reservation: Reservation,
}

impl<T> Held<T> {
    /// The same body in another form, if `convert` can make that.
    pub fn convert<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Option<Held<U>> {
        Some(Held { value: convert(self.value)?, reservation: self.reservation })
    }

    /// The body, no longer counted.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A body that is not counted.
impl<T> From<T> for Held<T> {
    fn from(value: T) -> Self {
        Self { value, reservation: Reservation::default() }
    }
}
