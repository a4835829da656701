//! Bar charts as SVG, in panels that stand side by side and share their rows.

const NAME_WIDTH: f64 = 100.0;
const PANEL_WIDTH: f64 = 240.0;
const LONGEST_BAR: f64 = 175.0;
const TITLE_HEIGHT: f64 = 36.0;
const ROW_HEIGHT: f64 = 22.0;

pub struct Row<const PANELS: usize> {
    pub name: String,
    /// Each is drawn beside a mark at 1.
    pub ratios: [f64; PANELS],
}

pub fn draw<const PANELS: usize>(titles: [&str; PANELS], rows: &[Row<PANELS>]) -> String {
    let top = |row: usize| TITLE_HEIGHT + row as f64 * ROW_HEIGHT;
    let (width, bottom) = (NAME_WIDTH + PANELS as f64 * PANEL_WIDTH, top(rows.len()));
    let text = |x: f64, y: f64, words: &str| format!(r#"<text x="{x:.0}" y="{:.0}">{words}</text>"#, y + 13.0);
    let mut shapes = vec![r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned()];
    shapes.extend(rows.iter().enumerate().map(|(index, row)| text(8.0, top(index), &row.name)));
    for (panel, title) in titles.into_iter().enumerate() {
        let left = NAME_WIDTH + panel as f64 * PANEL_WIDTH;
        let unit = LONGEST_BAR / rows.iter().map(|row| row.ratios[panel]).fold(1.0, f64::max);
        shapes.push(text(left, 8.0, title));
        for (index, ratio) in rows.iter().map(|row| row.ratios[panel]).enumerate() {
            let (y, length) = (top(index), ratio * unit);
            shapes.push(format!(r#"<rect x="{left}" y="{y}" width="{length:.1}" height="16" fill="steelblue"/>"#));
            let decimals = if ratio < 2.0 { 2 } else { 1 };
            shapes.push(text(left + length.max(unit) + 5.0, y, &format!("{ratio:.decimals$}×")));
        }
        shapes.push(format!(r#"<path d="M{:.1} {}V{bottom}" stroke="black"/>"#, left + unit, TITLE_HEIGHT - 5.0));
    }
    let size = format!(r#"width="{width}" height="{}" font-family="sans-serif" font-size="13""#, bottom + 8.0);
    format!("<svg xmlns=\"http://www.w3.org/2000/svg\" {size}>\n{}\n</svg>\n", shapes.join("\n"))
}
