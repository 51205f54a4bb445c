//! Dates and times as the server prints them.

use crate::temporal::{Date, DateTime, MICROS_PER_SECOND};

/// `2027-01-02`.
pub fn write_date(out: &mut Vec<u8>, date: Date) {
    let ([c1, c2], [y1, y2]) = (two_digits(u64::from(date.year) / 100), two_digits(date.year.into()));
    let ([m1, m2], [d1, d2]) = (two_digits(date.month.into()), two_digits(date.day.into()));
    out.extend_from_slice(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]);
}

/// `-838:59:59`, then `precision` fractional digits.
pub fn write_time(out: &mut Vec<u8>, micros: i64, precision: u8) {
    if micros < 0 {
        out.push(b'-');
    }
    let (seconds, fraction) =
        ((micros / MICROS_PER_SECOND).unsigned_abs(), (micros % MICROS_PER_SECOND).unsigned_abs());
    let hours = seconds / 3600;
    if hours >= 100 {
        super::number::write_integer(out, hours / 100);
    }
    let ([h1, h2], [m1, m2], [s1, s2]) = (two_digits(hours), two_digits(seconds / 60 % 60), two_digits(seconds % 60));
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    if precision > 0 {
        let digits = [two_digits(fraction / 10_000), two_digits(fraction / 100), two_digits(fraction)];
        out.push(b'.');
        out.extend_from_slice(&digits.as_flattened()[..precision.min(6).into()]);
    }
}

/// `2027-01-02 14:25:26`, then `precision` fractional digits.
pub fn write_date_time(out: &mut Vec<u8>, time: DateTime, precision: u8) {
    write_date(out, time.date);
    out.push(b' ');
    write_time(out, time.micros_of_day, precision);
}

fn two_digits(number: u64) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}
