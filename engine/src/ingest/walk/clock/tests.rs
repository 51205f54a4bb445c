use super::*;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;
/// Times in these tests count from here.
const START: i64 = 1_700_000_000;

/// A file whose commits prove nothing about their times, as MariaDB's.
#[derive(Clone, Copy, Default)]
struct File<'a> {
    /// How long after `START` it is ingested.
    age: i64,
    known: Option<i64>,
    header: i64,
    commits: &'a [i64],
    /// The closing event's time, then those of the next file's commits.
    after: &'a [i64],
}

impl File<'_> {
    /// The stored times, and the times that the file is known for.
    fn read(self) -> (Vec<i64>, Option<(i64, i64)>) {
        let mut clock = Clock::new(START + self.age, self.known.map(|known| START + known), false);
        clock.hear_header(START + self.header);
        (1..)
            .zip(self.commits.iter().chain(self.after))
            .for_each(|(offset, time)| clock.hear_claim(offset, START + time));
        clock.surveyed_end = u64::MAX;
        let stored = (1..).zip(self.commits).map(|(offset, time)| clock.correct(offset, micros(*time)));
        let stored = stored.map(seconds).collect();
        let known = clock.known_times(self.commits.len() as u64 + 1);
        (stored, known.map(|(from, until)| (seconds(from), seconds(until))))
    }
}

fn micros(seconds: i64) -> i64 {
    (START + seconds) * MICROS_PER_SECOND
}

fn seconds(micros: i64) -> i64 {
    micros / MICROS_PER_SECOND - START
}

#[test]
fn commits_a_year_off_move_no_other_however_many_and_however_old_the_log() {
    for (age, shift) in [(HOUR, YEAR), (HOUR, -YEAR), (3 * YEAR, YEAR), (3 * YEAR, -YEAR)] {
        let commits = [5, shift, shift + 1, shift + 2, shift + 3, 9, shift + 4];
        let file = File { age, commits: &commits, after: &[12], ..File::default() };
        assert_eq!(file.read(), (vec![5, 5, 5, 5, 5, 9, 9], Some((0, 12))), "{age} {shift}");
    }
}

#[test]
fn false_end_of_a_file_is_not_vouched_for() {
    let file = File { age: HOUR, commits: &[5, 9, YEAR], after: &[YEAR], ..File::default() };
    assert_eq!(file.read(), (vec![5, 9, 9], Some((0, 9))));
    assert_eq!(File { age: 3 * YEAR, ..file }.read().1, Some((0, 9)));
    assert_eq!(File { age: 3 * YEAR, after: &[YEAR, YEAR, 14], ..file }.read(), file.read());
}

#[test]
fn false_header_moves_no_commit() {
    for shift in [YEAR, -YEAR] {
        let file = File { age: HOUR, header: shift, commits: &[5, shift, 9, shift], after: &[12], known: None };
        assert_eq!(file.read(), (vec![5, 5, 9, 9], Some((5, 12))), "{shift}");
        assert_eq!(File { age: 3 * YEAR, known: Some(2), ..file }.read(), file.read(), "{shift}");
    }
}

#[test]
fn statements_that_waited_take_nothing_from_the_commit_that_they_waited_for() {
    let file = File { age: DAY, commits: &[5, 600, 10, 11, 12, 13, 601], ..File::default() };
    assert_eq!(file.read().0, [5, 600, 600, 600, 600, 600, 601]);
    assert_eq!(File { commits: &[5, 5 * HOUR, 10], ..file }.read().0, [5, 5 * HOUR, 5 * HOUR]);
}

#[test]
fn commit_a_minute_into_our_future_yields_to_those_after_it_unless_they_are_there_too() {
    let file = File { age: 20, commits: &[5, 66, 7, 9], after: &[12], ..File::default() };
    assert_eq!(file.read(), (vec![5, 5, 7, 9], Some((0, 12))));
    assert_eq!(File { commits: &[5, 66, 60, 61, 67], ..file }.read().0, [5, 66, 66, 66, 67]);
}

#[test]
fn clock_that_shows_more_seconds_wins_where_two_are_days_apart() {
    let file = File { age: YEAR, commits: &[5, DAY, DAY, 7, DAY, 9], ..File::default() };
    assert_eq!(file.read().0, [5, 5, 5, 7, 7, 9]);
    let commits = &[3 * DAY, 3 * DAY + 1, DAY, DAY, 3 * DAY + 2];
    assert_eq!(File { commits, ..file }.read().0, [0, 1, 1, 1, 2].map(|time| 3 * DAY + time));
}

#[test]
fn server_that_was_idle_for_a_year_keeps_its_times() {
    let file = File { age: YEAR + HOUR, known: Some(0), commits: &[5, YEAR], after: &[YEAR + 3], header: 0 };
    assert_eq!(file.read(), (vec![5, YEAR], Some((YEAR, YEAR + 3))));
}

#[test]
fn exact_commits_keep_their_times_and_overrule_the_ends_of_their_file() {
    for (age, shift) in [(HOUR, YEAR), (HOUR, -YEAR), (3 * YEAR, YEAR), (3 * YEAR, -YEAR)] {
        let mut clock = Clock::new(START + age, None, true);
        clock.hear_header(START + shift);
        assert_eq!([clock.correct(1, micros(5) + 7), clock.correct(2, micros(9) + 8)], [micros(5) + 7, micros(9) + 8]);
        clock.hear_claim(3, START + shift);
        assert_eq!(clock.known_times(3), Some((micros(5) + 7, micros(9) + 8)), "{age} {shift}");
    }
}
