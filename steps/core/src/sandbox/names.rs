//! Answers a command's DNS questions without asking anyone, so none can carry data out.
//!
//! An open name gets an address on the command's own loopback, which leads to the gateway. So a program
//! that knows nothing of proxies works too.

use std::net::{IpAddr, Ipv4Addr};

/// The gateway's own address. The names' follow it.
pub(super) const GATEWAY: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
const MOST_NAMES: usize = 60_000;
const HEADER: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];

#[derive(Default)]
pub(super) struct Aliases(Vec<String>);

impl Aliases {
    pub(super) fn of(&mut self, name: &str) -> Option<Ipv4Addr> {
        let place = self.0.iter().position(|known| known.eq_ignore_ascii_case(name));
        let place = place.or_else(|| {
            (self.0.len() < MOST_NAMES).then(|| self.0.push(name.to_owned()))?;
            Some(self.0.len() - 1)
        })?;
        Some(Ipv4Addr::from_bits(GATEWAY.to_bits() + 1 + place as u32))
    }

    pub(super) fn name(&self, address: IpAddr) -> Option<&str> {
        let IpAddr::V4(address) = address.to_canonical() else { return None };
        self.0
            .get(address.to_bits().checked_sub(GATEWAY.to_bits() + 1)? as usize)
            .map(String::as_str)
    }
}

/// The reply to one question. `resolve` gives no address for a name that must not exist.
pub(super) fn reply(
    query: &[u8],
    resolve: impl FnOnce(&str) -> Option<Ipv4Addr>,
) -> Option<Vec<u8>> {
    let mut labels = Vec::new();
    let mut end = HEADER;
    while let len @ 1.. = usize::from(*query.get(end)?) {
        labels.push(std::str::from_utf8(query.get(end + 1..end + 1 + len)?).ok()?);
        end += 1 + len;
    }
    let question = query.get(HEADER..end + 5)?;
    let address = resolve(&labels.join("."));
    let answer = address.filter(|_| query[end + 1..end + 3] == TYPE_A);
    let code = if address.is_some() { 0 } else { 3 };
    let header =
        [query[0], query[1], 0x85, 0x80 | code, 0, 1, 0, answer.is_some().into(), 0, 0, 0, 0];
    // The question's name, type A, class IN, a minute to live, and four bytes.
    let record =
        answer.map(|it| [&[0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4][..], &it.octets()].concat());
    Some([&header, question, &record.unwrap_or_default()].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_answered_and_no_part_of_one_panics() {
        let query =
            b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x03org\x00\x00\x01\x00\x01";
        let mut aliases = Aliases::default();
        let answered = reply(query, |name| aliases.of(name)).unwrap();
        let address: [u8; 4] = *answered.last_chunk().unwrap();
        assert_eq!(aliases.name(address.into()), Some("a.org"));
        assert_eq!(reply(query, |_| None).unwrap()[3] & 15, 3);
        assert!((0..query.len()).all(|len| reply(&query[..len], |_| None).is_none()));
    }
}
