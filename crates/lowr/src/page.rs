//! The page that shows each function after each stage.

use html_escape::{encode_double_quoted_attribute as attribute, encode_text as text};

use crate::Snapshot;

pub fn render(snapshots: &[Snapshot]) -> String {
    let mut functions = String::new();
    for stages in snapshots.chunk_by(|one, next| one.stage < next.stage) {
        functions += &format!("<template data-name=\"{}\">", attribute(&stages[0].function));
        for snapshot in stages {
            let origins: Vec<String> =
                snapshot.origins.iter().map(|(name, origin)| format!("{name}={origin}")).collect();
            let (stage, origins) = (snapshot.stage.name(), origins.join(" "));
            functions +=
                &format!("<div data-stage=\"{stage}\" data-origins=\"{origins}\">{}</div>", text(&snapshot.text));
        }
        functions += "</template>\n";
    }
    include_str!("page.html").replacen("<!-- functions -->", &functions, 1)
}
