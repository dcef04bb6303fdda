//! A record's bytes: `VALUE FILLER CHECKSUM`, as text, so that any console consumer can show them.

use rand::distr::Alphanumeric;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use shakedown_checker::event::Value;

const CHECKSUM_BYTES: usize = 8;

/// A payload that fails its checksum, with the value that it claims to be.
#[derive(Debug, PartialEq)]
pub(crate) struct Corrupt(pub(crate) Option<Value>);

/// A payload of at least so many bytes.
pub fn encode(value: Value, least_bytes: u32) -> Vec<u8> {
    let mut bytes = format!("{value} ").into_bytes();
    let filler = (least_bytes as usize).saturating_sub(bytes.len() + 1 + CHECKSUM_BYTES);
    // Random, so that compression does not shrink a large payload to nothing.
    bytes.extend(ChaCha8Rng::seed_from_u64(value as u64).sample_iter(Alphanumeric).take(filler));
    bytes.push(b' ');
    bytes.extend(checksum(&bytes).bytes());
    bytes
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Value, Corrupt> {
    let first_word = bytes.split(|&byte| byte == b' ').next().unwrap_or_default();
    let value = str::from_utf8(first_word).ok().and_then(|word| word.parse().ok());
    let (body, sum) = bytes.split_at(bytes.len().saturating_sub(CHECKSUM_BYTES));
    value.filter(|_| checksum(body).as_bytes() == sum).ok_or(Corrupt(value))
}

/// The value of a payload that is intact.
pub fn value_of(payload: &[u8]) -> Option<Value> {
    decode(payload).ok()
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_has_the_size_asked_for_and_reads_back() {
        assert_eq!(encode(1703, 4096).len(), 4096);
        assert_eq!(decode(&encode(1703, 4096)), Ok(1703));
        assert_eq!(decode(&encode(-1, 0)), Ok(-1));
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let payload = encode(1703, 32);
        for bit in 0..payload.len() * 8 {
            let mut damaged = payload.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(decode(&damaged).is_err(), "bit {bit}");
        }
        assert!((0..payload.len()).all(|length| decode(&payload[..length]).is_err()));
    }
}
