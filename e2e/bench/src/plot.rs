//! Draws how memory and start-up time grow, beside the line of growth in proportion to the fleet.

use crate::scale::Reading;

const STYLE: &str = r#"font-family="sans-serif" font-size="12""#;

fn panel(left: f64, title: &str, points: &[(usize, f64)]) -> String {
    let (Some(&(first_size, first)), Some(&(last_size, _))) = (points.first(), points.last()) else {
        return String::new();
    };
    let proportional = first * last_size as f64 / first_size as f64;
    let top = points.iter().map(|(_, value)| *value).fold(proportional, f64::max);
    let at = |size: usize, value: f64| (left + 260.0 * size as f64 / last_size as f64, 200.0 - 150.0 * value / top);
    let (right, high) = at(last_size, proportional);
    let mut svg = format!(
        r##"<text x="{left}" y="22" font-weight="bold">{title}</text>
<path d="M{left} 40V200H{right}" fill="none" stroke="#444"/>
<path d="M{left} 200L{right} {high:.1}" stroke="#999" stroke-dasharray="4"/>
<text x="{}" y="232" text-anchor="middle">bindings (dashed: in proportion)</text>
"##,
        left + 130.0
    );
    let line: Vec<String> =
        points.iter().map(|&(size, value)| at(size, value)).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    svg += &format!("<polyline points=\"{}\" fill=\"none\" stroke=\"#0b62a4\" stroke-width=\"2\"/>\n", line.join(" "));
    for &(size, value) in points {
        let (x, y) = at(size, value);
        svg += &format!(
            "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\" fill=\"#0b62a4\"/><text x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"middle\">{value:.1}</text>\
             <text x=\"{x:.1}\" y=\"215\" text-anchor=\"middle\">{size}</text>\n",
            y - 9.0
        );
    }
    svg
}

pub fn growth(readings: &[Reading]) -> String {
    let points = |value: fn(&Reading) -> f64| readings.iter().map(|it| (it.size, value(it))).collect::<Vec<_>>();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 680 245\" {STYLE}>\n<rect width=\"680\" height=\"245\" fill=\"white\"/>\n{}{}</svg>\n",
        panel(30.0, "Controller's peak memory, MiB", &points(|it| it.memory)),
        panel(370.0, "Controller's start-up, seconds", &points(|it| it.start_up)),
    )
}
