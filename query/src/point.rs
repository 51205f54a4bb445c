//! Points in a source's history, as people write them.

use chrono::{NaiveDate, NaiveDateTime};
use rowback_engine::PointSpec;
use rowback_formats::temporal::DateTime;
use rowback_formats::{GtidSet, Position, TimeZone};

use crate::{Error, Result};

const FORMS: &str = "'2027-01-02 14:25:26[.ffffff][+08:00]', '10 minutes ago', a GTID or GTID set, \
                     binlog.000042:1234, a statement's ID, or latest";

/// Reads a time, an age, a GTID or GTID set, a binlog position, a statement's ID or `latest`.
///
/// A time without an offset is in `zone`, and an age counts back from `now_micros`.
pub(crate) fn parse(text: &str, zone: &TimeZone, now_micros: i64) -> Result<PointSpec> {
    let text = text.trim();
    if text.eq_ignore_ascii_case("latest") {
        return Ok(PointSpec::Latest);
    }
    if let Some(micros) = age(text) {
        return Ok(PointSpec::Time(now_micros.saturating_sub(micros)));
    }
    if let Some((clock, offset)) = time(text) {
        let instant = offset.unwrap_or(*zone).to_utc(DateTime::decode(clock.and_utc().timestamp_micros()));
        return instant.map(PointSpec::Time).map_err(|error| Error::Usage(format!("{error}: give it an offset")));
    }
    // Without the length, short MariaDB GTIDs such as 0-1-5 would pass for dates.
    if text.len() == 10 && text.find('-') == Some(4) && text.parse::<NaiveDate>().is_ok() {
        return Err(Error::Usage(format!(
            "'{text}' is ambiguous: write '{text} 00:00:00' for the start of that day, \
             or '{text} 23:59:59.999999' for its end"
        )));
    }
    in_log(text).ok_or_else(|| Error::Usage(format!("'{text}' is not a point\n  a point is {FORMS}")))
}

fn age(text: &str) -> Option<i64> {
    let age = humantime::parse_duration(text.to_ascii_lowercase().strip_suffix(" ago")?).ok()?;
    age.as_micros().try_into().ok()
}

fn time(text: &str) -> Option<(NaiveDateTime, Option<TimeZone>)> {
    let layouts = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    // Four digits, or the year 27 would be taken for granted where 2027 was meant.
    let text = Some(text).filter(|text| text.find('-') == Some(4))?;
    let (clock, rest) = layouts.iter().find_map(|layout| NaiveDateTime::parse_and_remainder(text, layout).ok())?;
    match rest.trim_start() {
        "" => Some((clock, None)),
        "Z" => Some((clock, Some(TimeZone::UTC))),
        zone => Some((clock, Some(TimeZone::parse(zone).ok()?))),
    }
}

fn in_log(text: &str) -> Option<PointSpec> {
    // A log's folder is no part of its name.
    let text = text.rsplit_once(':').and_then(|(path, _)| path.rfind(['/', '\\'])).map_or(text, |end| &text[end + 1..]);
    let gtids = || text.parse::<GtidSet>().ok().filter(|gtids| !gtids.is_empty());
    let position = || text.parse::<Position>().ok().filter(|position| position.file_number().is_some());
    (gtids().map(PointSpec::Gtids))
        .or_else(|| position().map(PointSpec::Position))
        .or_else(|| text.parse().ok().map(PointSpec::Statement))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-02 14:25:26 UTC.
    const NOW: i64 = 1_798_899_926_000_000;

    fn read(text: &str) -> Result<PointSpec> {
        parse(text, &TimeZone::parse("Europe/Paris")?, NOW)
    }

    #[test]
    fn times_are_in_the_zone_unless_they_name_one() {
        for (text, micros_from_now) in [
            ("2027-01-02 15:25:26", 0),
            ("2027-01-02 15:25", -26_000_000),
            ("2027-01-02 22:25:26.25+08:00", 250_000),
            ("2027-01-02 14:25:26 +00:00", 0),
            ("2027-01-02T14:25:26Z", 0),
            ("10 minutes ago", -600_000_000),
            ("90s ago", -90_000_000),
        ] {
            assert!(matches!(read(text), Ok(PointSpec::Time(micros)) if micros == NOW + micros_from_now), "{text}");
        }
    }

    #[test]
    fn places_in_the_log_are_told_apart() {
        assert!(matches!(read("3e11fa47-71ca-11e1-9e33-c80aa9429562:23"), Ok(PointSpec::Gtids(_))));
        assert!(matches!(read("0-1-5"), Ok(PointSpec::Gtids(_))));
        assert!(matches!(read("binlog.000042:1234"), Ok(PointSpec::Position(_))));
        assert!(matches!(read("binlog.000042:1234/3"), Ok(PointSpec::Statement(_))));
        for place in ["binlog.000042:1234", "binlog.000042:1234/3"] {
            assert_eq!(read(&format!("/var/lib/mysql/{place}")).unwrap(), read(place).unwrap());
        }
        assert!(matches!(read("LATEST"), Ok(PointSpec::Latest)));
    }

    #[test]
    fn text_with_no_single_meaning_is_wrong_usage() {
        for (text, complaint) in [
            ("2027-01-02", "2027-01-02 23:59:59.999999"),
            ("2026-10-25 02:30:00", "occurs twice"),
            ("2027-02-30 00:00:00", "not a point"),
            ("27-01-02 14:25:26", "not a point"),
            ("14:25", "not a point"),
            ("", "not a point"),
        ] {
            assert!(matches!(read(text), Err(Error::Usage(message)) if message.contains(complaint)), "{text}");
        }
    }
}
