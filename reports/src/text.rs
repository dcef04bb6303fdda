//! Numbers and lists as people read them.

use itertools::Itertools;

/// `12,345`.
pub(crate) fn count(number: u64) -> String {
    number.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `1 run`, `2 runs`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A length of time, in the unit that suits it.
pub(crate) fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        0.0 => "0 s".into(),
        ..0.001 => format!("{} µs", number(seconds * 1e6)),
        ..1.0 => format!("{} ms", number(seconds * 1e3)),
        ..120.0 => format!("{} s", number(seconds)),
        ..3600.0 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// About three digits, with no trailing zero.
pub(crate) fn number(value: f64) -> String {
    match value {
        ..10.0 => trimmed(value, 2),
        ..100.0 => trimmed(value, 1),
        _ => count(value.round() as u64),
    }
}

/// Rounded down, so that only all is `100%`.
pub(crate) fn percent(share: f64) -> String {
    trimmed((share * 10_000.0 + 1e-9).floor() / 100.0, 2) + "%"
}

pub(crate) fn trimmed(value: f64, decimals: usize) -> String {
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

/// `a, b and c`.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// As [`list`], but after the first five it only counts.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter().map(|item| item.to_string());
    let mut named: Vec<_> = items.by_ref().take(5).collect();
    named.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    list(named)
}

/// With a full stop, and a capital unless it opens with a name such as `n1` or `lost-write`.
pub(crate) fn sentence(clause: &str) -> String {
    let mut text = clause.trim_end_matches('.').to_owned() + ".";
    if text.split(' ').next().is_some_and(|word| word.bytes().all(|it| it.is_ascii_lowercase()))
        && let Some(first) = text.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    text
}

/// Without the characters that would steer a terminal, or that XML forbids.
pub(crate) fn printable(text: &str) -> String {
    let visible = |character: char| match character {
        '\n' | '\t' => character,
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().filter(|&character| character != '\r').map(visible).collect()
}

/// At most `limit` characters, on one line.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let text = printable(text).replace(['\n', '\t'], " ");
    if text.chars().count() <= limit {
        return text;
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// As [`shortened`], but it keeps both ends, since a long log line may end in its point.
pub(crate) fn abridged(text: &str, limit: usize) -> String {
    let whole = shortened(text, usize::MAX);
    match whole.char_indices().nth_back(limit / 2).filter(|_| whole.chars().count() > limit) {
        Some((tail, _)) => shortened(&whole, limit / 2) + &whole[tail..],
        None => whole,
    }
}

/// A time on the history's clock.
pub(crate) fn moment(seconds: f64) -> String {
    format!("{seconds:.2} s")
}

/// Rows as aligned columns, for a terminal.
pub(crate) fn table(rows: &[impl AsRef<[String]>]) -> String {
    let rows = || rows.iter().map(AsRef::as_ref);
    let width =
        |column: usize| rows().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<_> = (0_usize..).map_while(width).collect();
    let line = |row: &[String]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}"));
        cells.collect::<String>().trim_end().replace('\n', " ") + "\n"
    };
    rows().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!([0, 999, 1_000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [0.000_25, 0.012_34, 0.1, 10.0, 125.0, 18_000.0].map(duration),
            ["250 µs", "12.3 ms", "100 ms", "10 s", "2 min 5 s", "5 h 0 min"]
        );
    }

    #[test]
    fn almost_all_is_never_rounded_up_to_all() {
        assert_eq!([0.999_999, 1.0, 0.995, 0.0].map(percent), ["99.99%", "100%", "99.5%", "0%"]);
    }
}
