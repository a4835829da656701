//! The page of `-report`, in a real browser.

use crate::{Folder, assert_has};

const MODULE: &str = r#"
define i128 @"</template><script>document.title='taken'</script>\22 <b> %3"(i128 %a, i128 %b) {
  %sum = add i128 %a, %b
  ret i128 %sum
}
define void @other() {
  ret void
}
"#;

/// Clicks the sum in the first column, then lists what the page shows.
const VISITOR: &str = r#"<script>
  [...document.querySelectorAll("main span")].find((token) => token.textContent === "%2").click();
  const chosen = (section) => new Set([...section.querySelectorAll(".chosen")].map((token) => token.textContent)).size;
  const columns = [...document.querySelectorAll("section")].map((each) => `${each.firstChild.textContent.split(" ")[0]}:${chosen(each)}`);
  const names = [...document.querySelectorAll("option")].map((option) => option.textContent.length);
  document.body.textContent = `${document.title}|${names}|${document.querySelectorAll("b").length}|${columns.join(" ")}|`;
</script>"#;

#[test]
fn a_click_follows_a_value_through_the_stages_and_names_stay_text() {
    let folder = Folder::with(MODULE);
    folder.run("lowr in.ll -filetype=obj -report=page.html");
    assert_eq!(folder.names(), ["in.ll", "in.o", "page.html"]);
    folder.write("visited.html", [&folder.read("page.html"), VISITOR.as_bytes()].concat());
    let shown = folder.run(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync $([ $(id -u) = 0 ] && echo --no-sandbox) \
         --user-data-dir=profile --dump-dom visited.html",
    );
    let columns = "read:1 analyse:1 combine:1 branches:1 legalize:2 loops:2 select:2 allocate:2 finish:2 emit:0";
    assert_has(&shown, &format!("lowr report|58,5|0|{columns}|"));
}

#[test]
fn a_filter_picks_the_functions() {
    let folder = Folder::with(MODULE);
    let printed = folder.run("lowr in.ll -report=page.html -print-after=select -filter-print-funcs=other 2>&1");
    assert_eq!(printed.matches("; after select").count(), 1);
    assert_eq!(String::from_utf8_lossy(&folder.read("page.html")).matches("<template data-name").count(), 1);
}
