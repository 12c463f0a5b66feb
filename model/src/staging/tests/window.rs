use crate::settings::value::read;
use crate::settings::window::Window;

#[test]
fn a_window_opens_in_its_own_zone() {
    // 15 January 2027 is a Friday.
    for (text, now, opens) in [
        ("Mon-Fri 09:00-16:00 Europe/Berlin", "2027-01-15T08:00:00Z", Some("2027-01-15T08:00:00Z")),
        ("Mon-Fri 09:00-16:00 Europe/Berlin", "2027-01-15T07:59:00Z", Some("2027-01-15T08:00:00Z")),
        ("Mon-Fri 09:00-16:00 Europe/Berlin", "2027-01-15T15:00:00Z", Some("2027-01-18T08:00:00Z")),
        ("Mon-Fri 09:00-16:00 Europe/Berlin", "2027-03-26T20:00:00Z", Some("2027-03-29T07:00:00Z")),
        (" monday, WED  9:00 - 16:00  europe/berlin\r\n", "2027-01-19T12:00:00Z", Some("2027-01-20T08:00:00Z")),
        ("Thu 22:00-02:00", "2027-01-15T01:00:00Z", Some("2027-01-15T01:00:00Z")),
        ("Thu 22:00-02:00", "2027-01-15T02:00:00Z", Some("2027-01-21T22:00:00Z")),
        ("Sat-Mon 00:00-24:00 UTC", "2027-01-18T23:59:00Z", Some("2027-01-18T23:59:00Z")),
        ("03:00-04:00", "2027-01-15T05:00:00Z", Some("2027-01-16T03:00:00Z")),
        ("Mon-Fri", "2027-01-15T05:00:00Z", None),
        ("Mo 09:00-16:00", "2027-01-15T05:00:00Z", None),
        ("Mon 09:00-25:00", "2027-01-15T05:00:00Z", None),
        ("Mon 09:00-16:00 Europe/Atlantis", "2027-01-15T05:00:00Z", None),
    ] {
        let next = read::<Option<Window>>(text).ok().map(|it| it.map_or("None".into(), |it| it.next(now.parse().unwrap()).to_string()));
        assert_eq!(next.as_deref(), opens, "{text} at {now}");
    }
}
