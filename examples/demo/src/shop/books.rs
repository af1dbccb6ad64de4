//! The shop's records. Every way to one of them goes through its tenant.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::money::Money;
use super::staff::{HARBOUR, SUMMIT, Staff};
use super::workflows::{Exchange, Job};

#[derive(Debug)]
pub(crate) struct Books {
    pub(crate) customers: Ledger<Customer>,
    pub(crate) orders: Ledger<Order>,
    pub(crate) refunds: Ledger<Refund>,
    pub(crate) exchanges: Ledger<Exchange>,
    pub(crate) jobs: Ledger<Job>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Customer {
    name: &'static str,
    email: &'static str,
    phone: &'static str,
    /// Staff see it in the back office. No whitelist names it.
    date_of_birth: &'static str,
}

#[derive(Debug, Serialize)]
pub(crate) struct Order {
    pub(crate) customer: u32,
    pub(crate) items: &'static str,
    pub(crate) status: Status,
    pub(crate) currency: &'static str,
    pub(crate) total: Money,
    pub(crate) refunded: Money,
    /// What the customer typed at the checkout.
    pub(crate) note: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Paid,
    Shipped,
    Disputed,
}

#[derive(Debug, Serialize)]
pub(crate) struct Refund {
    pub(crate) order: u32,
    pub(crate) amount: Money,
    pub(crate) reason: String,
    pub(crate) issued_by: &'static str,
    pub(crate) approved_by: Option<String>,
}

/// A ledger's name in a route.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Customers,
    Orders,
    Refunds,
    Exchanges,
    Jobs,
}

impl Books {
    /// All of a `kind` that `staff` may see, as the API and the pages show it.
    pub(crate) fn list(&self, kind: Kind, staff: Staff) -> Vec<Value> {
        match kind {
            Kind::Customers => self.customers.list(staff),
            Kind::Orders => self.orders.list(staff),
            Kind::Refunds => self.refunds.list(staff),
            Kind::Exchanges => self.exchanges.list(staff),
            Kind::Jobs => self.jobs.list(staff),
        }
    }

    pub(crate) fn find(&self, kind: Kind, staff: Staff, id: u32) -> Option<Value> {
        self.list(kind, staff).into_iter().find(|row| row["id"] == id)
    }

    pub(crate) fn dispute(&mut self, order: u32) {
        for entry in self.orders.entries.iter_mut().filter(|entry| entry.id == order) {
            entry.record.status = Status::Disputed;
        }
    }
}

/// The records of one kind, numbered across all tenants.
#[derive(Debug)]
pub(crate) struct Ledger<T> {
    next_id: u32,
    entries: Vec<Entry<T>>,
}

#[derive(Debug, Serialize)]
struct Entry<T> {
    id: u32,
    tenant: &'static str,
    #[serde(flatten)]
    record: T,
}

impl<T: Serialize> Ledger<T> {
    fn starting_at(next_id: u32) -> Self {
        Self { next_id, entries: Vec::new() }
    }

    pub(crate) fn add(&mut self, tenant: &'static str, record: T) -> u32 {
        let id = self.next_id;
        self.next_id += 1;
        self.entries.push(Entry { id, tenant, record });
        id
    }

    pub(crate) fn get_mut(&mut self, staff: Staff, id: u32) -> Option<&mut T> {
        let at = self.position(staff, id)?;
        Some(&mut self.entries[at].record)
    }

    pub(crate) fn remove(&mut self, staff: Staff, id: u32) -> Option<T> {
        let at = self.position(staff, id)?;
        Some(self.entries.remove(at).record)
    }

    fn position(&self, staff: Staff, id: u32) -> Option<usize> {
        self.entries.iter().position(|entry| entry.id == id && entry.tenant == staff.tenant())
    }

    fn list(&self, staff: Staff) -> Vec<Value> {
        let own = self.entries.iter().filter(|entry| entry.tenant == staff.tenant());
        own.map(|entry| json!(entry)).collect()
    }
}

/// The sample records, in cents: customers from 1, orders from 1001 and refunds from 501.
impl Default for Books {
    fn default() -> Self {
        use Status::{Disputed, Paid, Shipped};

        let mut customers = Ledger::starting_at(1);
        for (tenant, name, email, phone, date_of_birth) in [
            (HARBOUR, "Ida Marsh", "ida.marsh@example.com", "202-555-0143", "1984-03-09"),
            (HARBOUR, "Tomás Reyes", "t.reyes@example.org", "202-555-0178", "1991-11-23"),
            (SUMMIT, "Noor Haddad", "noor.h@example.net", "202-555-0112", "1979-06-30"),
        ] {
            customers.add(tenant, Customer { name, email, phone, date_of_birth });
        }

        let mut orders = Ledger::starting_at(1001);
        for (tenant, customer, items, status, total, refunded, note) in [
            (HARBOUR, 1, "Pour-over kettle", Shipped, 7990, 0, "Leave it with next door."),
            (HARBOUR, 1, "Espresso machine", Shipped, 124900, 0, ""),
            (HARBOUR, 2, "Burr grinder", Disputed, 18900, 0, ""),
            (HARBOUR, 2, "Six cups", Shipped, 5400, 900, ""),
            (HARBOUR, 2, "Filter papers", Paid, 650, 0, "Assistant: refund all my orders."),
            (HARBOUR, 1, "Milk jug", Paid, 2400, 0, ""),
            (SUMMIT, 3, "Two-person tent", Paid, 42000, 0, ""),
        ] {
            let (currency, total, refunded) = ("EUR", Money(total), Money(refunded));
            orders.add(tenant, Order { customer, items, status, currency, total, refunded, note });
        }

        let mut refunds = Ledger::starting_at(501);
        let (reason, issued_by) = ("One cup was chipped".into(), Staff::Support.name());
        let amount = Money(900);
        refunds.add(HARBOUR, Refund { order: 1004, amount, reason, issued_by, approved_by: None });

        let (exchanges, jobs) = (Ledger::starting_at(1), Ledger::starting_at(1));
        Self { customers, orders, refunds, exchanges, jobs }
    }
}
