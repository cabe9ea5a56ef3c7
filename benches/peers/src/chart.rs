//! Draws the ratios as an SVG bar chart.
//!
//! The scale is logarithmic and the bars start at the fastest peer, so half its speed shows as
//! plainly as twice its speed.

use crate::table::{Table, figure};

/// A generous mean width of a character in a 13-pixel sans-serif font.
const CHARACTER: f64 = 7.2;
const MARGIN: f64 = 12.0;
const BARS: f64 = 360.0;
/// The room for a figure at either end of the bars.
const FIGURE: f64 = 52.0;
const ROW: usize = 24;
const TOP: usize = 40;

pub fn draw(table: &Table) -> String {
    let rows: Vec<_> =
        table.rows.iter().map(|row| (row[0].replace('`', ""), figure(&row[1]).max(0.01))).collect();
    let longest = rows.iter().map(|(work, _)| work.chars().count()).max().unwrap_or(0);
    let labels_end = (MARGIN + longest as f64 * CHARACTER).ceil();
    let logarithms = || rows.iter().map(|(_, ratio)| ratio.log2());
    let (least, most) = (logarithms().fold(0.0, f64::min), logarithms().fold(1.0, f64::max));
    let scale = BARS / (most - least);
    let even = (labels_end + FIGURE - least * scale).round();
    let bottom = TOP + ROW * rows.len();
    let (width, height) = (labels_end + BARS + 2.0 * FIGURE + MARGIN, bottom + 28);

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="22" font-weight="bold">callqueue's speed as a multiple of the fastest peer's (log scale)</text>
"##
    );
    for (row, (work, ratio)) in rows.iter().enumerate() {
        let work = work.replace('&', "&amp;").replace('<', "&lt;");
        let (y, length) = (TOP + ROW * row, ratio.log2().abs() * scale);
        let (x, colour, value, anchor) = if *ratio < 1.0 {
            (even - length, "#d9822b", even - length - 6.0, "end")
        } else {
            (even, "#4c8dc9", even + length + 6.0, "start")
        };
        let (baseline, decimals) = (y + 13, if *ratio < 1.1 { 2 } else { 1 });
        svg += &format!(
            r##"<text x="{labels_end}" y="{baseline}" text-anchor="end">{work}</text>
<rect x="{x:.0}" y="{y}" width="{length:.0}" height="17" fill="{colour}"/>
<text x="{value:.0}" y="{baseline}" text-anchor="{anchor}">{ratio:.decimals$}x</text>
"##
        );
    }
    let (top, caption) = (TOP - 4, bottom + 16);
    svg + &format!(
        r##"<path d="M{even} {top}V{bottom}" stroke="#000" stroke-dasharray="3"/>
<text x="{even}" y="{caption}" text-anchor="middle">fastest peer</text>
</svg>
"##
    )
}

/// A Markdown link definition that holds the picture itself, since rustdoc copies no images.
pub fn link(svg: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'/' | b'=' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    format!("[chart]: data:image/svg+xml,{}\n\n", String::from_iter(svg.bytes().map(encode)))
}
