//! The throughput figures as a bar chart in SVG.

const LINE: usize = 24;
const LONGEST: f64 = 480.0;

pub fn bars<const N: usize>(panels: [(&str, Vec<(&str, f64)>); N]) -> String {
    let mut marks = Vec::new();
    let mut y = 0;
    for (title, mut bars) in panels {
        bars.sort_by(|a, b| b.1.total_cmp(&a.1));
        y += LINE + 8;
        marks.push(format!("<text x='12' y='{y}' font-weight='bold'>{title}</text>"));
        for (name, figure) in &bars {
            y += LINE;
            let width = (LONGEST * figure / bars[0].1).max(1.0);
            let top = y - 14;
            let colour = if name.starts_with("mendloop") { "#2f6fde" } else { "#9aa4b2" };
            marks.push(format!("<text x='140' y='{y}' text-anchor='end'>{name}</text>"));
            marks.push(format!(
                "<rect x='148' y='{top}' width='{width:.0}' height='18' fill='{colour}'/>"
            ));
            marks.push(format!("<text x='{:.0}' y='{y}'>{figure:.0}</text>", width + 154.0));
        }
    }
    let frame = format!(
        "xmlns='http://www.w3.org/2000/svg' width='700' height='{}' font-family='sans-serif' font-size='14'",
        y + LINE
    );
    format!(
        "<svg {frame}>\n<rect width='100%' height='100%' fill='white'/>\n{}\n</svg>\n",
        marks.join("\n")
    )
}
