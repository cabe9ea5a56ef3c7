//! Draws the ratios as an SVG bar chart.

use crate::harness::Outcome;

const LEFT: f64 = 240.0;
const BARS: f64 = 400.0;
const ROW: usize = 24;
const TOP: usize = 40;

pub fn draw(outcomes: &[Outcome]) -> String {
    let scale = BARS / outcomes.iter().map(Outcome::ratio).fold(1.0, f64::max);
    let bottom = TOP + ROW * outcomes.len();
    let (height, even) = (bottom + 28, LEFT + scale);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">callqueue's speed, as a multiple of the fastest peer's</text>
"##
    );
    for (row, outcome) in outcomes.iter().enumerate() {
        let (work, ratio, y) = (&outcome.work, outcome.ratio(), TOP + ROW * row);
        let (width, baseline) = (ratio * scale, y + 13);
        let (label, value) = (LEFT - 8.0, (LEFT + width).max(even) + 6.0);
        svg += &format!(
            r##"<text x="{label}" y="{baseline}" text-anchor="end">{work}</text>
<rect x="{LEFT}" y="{y}" width="{width:.0}" height="17" fill="#4c8dc9"/>
<text x="{value:.0}" y="{baseline}">{ratio:.1}x</text>
"##
        );
    }
    let (top, caption) = (TOP - 4, bottom + 16);
    svg + &format!(
        r##"<path d="M{even:.0} {top}V{bottom}" stroke="#000" stroke-dasharray="3"/>
<text x="{even:.0}" y="{caption}" text-anchor="middle">fastest peer</text>
</svg>
"##
    )
}
