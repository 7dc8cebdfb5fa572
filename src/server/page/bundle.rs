//! Joins our ES modules into one, which a browser gets in one round trip and without a build step.
//!
//! This reads only the style that Biome gives our own files. They share one scope, so a top-level
//! name must be unique among them, and no import may be renamed. A browser refuses a bundle that
//! breaks this, and so do the browser tests.

/// A file of `src/web/`.
pub(super) struct Source {
    pub path: &'static str,
    pub text: &'static str,
}

/// `sources` lists each module after those that it imports. Only the last one keeps its exports.
///
/// A style sheet `chat/base.css` is imported as `baseCss`. It is built by script, which a content
/// security policy allows where it forbids a `<style>` element.
pub(super) fn bundle(sources: &[Source]) -> String {
    let mut joined = String::new();
    for (index, Source { path, text }) in sources.iter().enumerate() {
        joined += &format!("// {path}\n");
        let name = path.rsplit('/').next().unwrap_or(path);
        if let Some(stem) = name.strip_suffix(".css") {
            let rules = serde_json::Value::from(code_lines(text).collect::<String>());
            joined += &format!("const {stem}Css = new CSSStyleSheet();\n");
            joined += &format!("{stem}Css.replaceSync({rules});\n");
            continue;
        }
        let (is_last, mut in_import) = (index + 1 == sources.len(), false);
        for line in code_lines(text) {
            if in_import || line.starts_with("import ") {
                in_import = !line.trim_end().ends_with(';');
            } else {
                joined += (line.strip_prefix("export ").filter(|_| !is_last)).unwrap_or(line);
            }
        }
    }
    joined
}

/// The lines that are more than a comment, without their indentation.
fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut in_comment = false;
    let lines = text.split_inclusive('\n').map(str::trim_start);
    lines.filter(move |line| {
        if !in_comment && !line.starts_with("/*") {
            return !line.starts_with("//");
        }
        let after_comment = line.split_once("*/").map(|(_, rest)| rest.trim());
        in_comment = after_comment.is_none();
        after_comment.is_some_and(|code| !code.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_and_comments_go_and_the_last_exports_stay() {
        let sources = [
            ("a/look.css", "/* Why. */\n* {\n  content: \"a\";\n}\n"),
            ("a/one.js", "/**\n * Why.\n */\nexport const a = 1;\n"),
            (
                "a/two.js",
                "import {\n  a,\n} from \"./one.js\";\n\n// Why.\n/** @type {T} */ (a).b();\nexport { a };\n",
            ),
        ];
        assert_eq!(
            bundle(&sources.map(|(path, text)| Source { path, text })),
            "// a/look.css\nconst lookCss = new CSSStyleSheet();\n\
             lookCss.replaceSync(\"* {\\ncontent: \\\"a\\\";\\n}\\n\");\n\
             // a/one.js\nconst a = 1;\n// a/two.js\n/** @type {T} */ (a).b();\nexport { a };\n"
        );
    }
}
