//! Dates and times as MySQL has them, zero and partial dates included, and their stored encodings.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

/// The stored form of `0000-00-00`. Every date that no calendar has lies from here up to [`FIRST_CALENDAR_DAY`].
pub const ZERO_DATE: i32 = -8_000_000;
/// The stored form of `0000-01-01`.
pub const FIRST_CALENDAR_DAY: i32 = -719_528;

/// The instants that every server's TIMESTAMP can hold.
pub(crate) const TIMESTAMPS: std::ops::Range<i64> = MICROS_PER_SECOND..MICROS_PER_SECOND << 31;

/// A date's fields. The month and the day may be 0, and the day may be past its month's end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    pub year: u16,
    pub month: u8,
    pub day: u8,
}

impl Date {
    /// Days since 1970-01-01; for a date that no calendar has, [`ZERO_DATE`] plus its packed fields.
    ///
    /// The zero date sorts first, as in MySQL. Other partial dates do not sort among their neighbours.
    #[inline]
    pub fn encode(self) -> i32 {
        const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
        let (year, month, day) = (u32::from(self.year), usize::from(self.month), u32::from(self.day));
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let month_start = |month: usize| DAYS_BEFORE_MONTH[month - 1] + u32::from(is_leap && month > 2);
        if (1..=12).contains(&month) && day > 0 && month_start(month) + day <= month_start(month + 1) {
            let year_start = year * 365 + year.div_ceil(4) - year.div_ceil(100) + year.div_ceil(400);
            FIRST_CALENDAR_DAY + (year_start + month_start(month) + day - 1) as i32
        } else {
            ZERO_DATE + (i32::from(self.year) << 9 | i32::from(self.month) << 5 | i32::from(self.day))
        }
    }

    #[inline]
    pub fn decode(days: i32) -> Self {
        use chrono::Datelike;
        match chrono::NaiveDate::from_epoch_days(days).filter(|_| days >= FIRST_CALENDAR_DAY) {
            Some(date) => Self { year: date.year() as u16, month: date.month() as u8, day: date.day() as u8 },
            None => {
                let packed = days.wrapping_sub(ZERO_DATE);
                Self { year: (packed >> 9) as u16, month: (packed >> 5 & 15) as u8, day: (packed & 31) as u8 }
            }
        }
    }
}

/// A date and a time of day, in no time zone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DateTime {
    pub date: Date,
    pub micros_of_day: i64,
}

impl DateTime {
    /// Microseconds since 1970-01-01 00:00:00, counting days as [`Date::encode`] does.
    #[inline]
    pub fn encode(self) -> i64 {
        i64::from(self.date.encode()) * MICROS_PER_DAY + self.micros_of_day
    }

    #[inline]
    pub fn decode(micros: i64) -> Self {
        Self {
            date: Date::decode(micros.div_euclid(MICROS_PER_DAY) as i32),
            micros_of_day: micros.rem_euclid(MICROS_PER_DAY),
        }
    }

    /// As a DATE. `None` in a day's last half second, which some servers round into the next day.
    pub(crate) fn certain_day(self) -> Option<i64> {
        (self.micros_of_day < MICROS_PER_DAY - MICROS_PER_SECOND / 2).then(|| self.date.encode().into())
    }
}

/// A time of day or a duration, in microseconds.
#[inline]
pub fn clock_micros(hours: u32, minutes: u32, seconds: u32, micros: u32) -> i64 {
    (i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds)) * MICROS_PER_SECOND + i64::from(micros)
}

/// `2027-01-02 14:25:26`, with six more digits if there is a fraction.
impl std::fmt::Display for DateTime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let precision = if self.micros_of_day % MICROS_PER_SECOND == 0 { 0 } else { 6 };
        let mut text = Vec::new();
        crate::text::write_date_time(&mut text, *self, precision);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_date_decodes_to_itself_and_calendar_dates_count_from_the_epoch() {
        for year in (0..=404).chain(1896..=2104).chain([9999]) {
            for (month, day) in (0..=12).flat_map(|month| (0..=31).map(move |day| (month, day))) {
                let date = Date { year, month, day };
                let days = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())
                    .map(|date| date.to_epoch_days());
                assert_eq!(Some(date.encode()).filter(|days| *days >= FIRST_CALENDAR_DAY), days);
                assert_eq!(Date::decode(date.encode()), date);
            }
        }
    }
}
