//! Imports run one way: from each module to those before it in `lib.rs`, and never in a circle
//! between files. Test files are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Module = Vec<String>;

/// The text of each module, without comments and inline tests.
fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|ending| ending != "rs") {
            continue;
        }
        let parts = path.strip_prefix(&root).unwrap().with_extension("");
        let parts = parts.iter().map(|part| part.to_str().unwrap().to_owned());
        let module: Module = parts
            .filter(|part| part != "mod" && part != "lib")
            .collect();
        if module
            .iter()
            .any(|part| part.ends_with("tests") || part == "main")
        {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("\nmod tests {").next().unwrap().lines();
        let code = code.filter(|line| !line.trim_start().starts_with("//"));
        sources.insert(module, code.collect::<Vec<_>>().join("\n"));
    }
    sources
}

/// `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    let Some((prefix, list)) = tree.split_once('{') else {
        return vec![
            tree.split(" as ")
                .next()
                .unwrap()
                .replace(char::is_whitespace, ""),
        ];
    };
    let mut depth = 0;
    let items = list.trim_end().strip_suffix('}').unwrap().split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let items = items
        .filter(|item| !item.trim().is_empty())
        .flat_map(expand);
    items
        .map(|item| format!("{}{item}", prefix.trim()))
        .collect()
}

/// What a module imports, as paths from the crate's root, and whether each is passed on.
fn imports(module: &Module, sources: &BTreeMap<Module, String>) -> Vec<(Module, bool)> {
    let mut found = Vec::new();
    for (at, _) in sources[module].match_indices("use ") {
        let before = sources[module][..at].rsplit('\n').next().unwrap().trim();
        if !before.is_empty() && !["pub", "pub(crate)", "pub(super)"].contains(&before) {
            continue;
        }
        for path in expand(sources[module][at + 4..].split(';').next().unwrap()) {
            let mut whole = module.clone();
            let first = path.split("::").next().unwrap();
            let is_child = sources.contains_key(&[module.clone(), vec![first.to_owned()]].concat());
            if !is_child && !["crate", "super", "self"].contains(&first) {
                continue;
            }
            for part in path.split("::") {
                match part {
                    "crate" => whole.clear(),
                    "super" => drop(whole.pop()),
                    "self" => {}
                    name => whole.push(name.to_owned()),
                }
            }
            found.push((whole, !before.is_empty()));
        }
    }
    found
}

/// The file that defines the item at `path`.
fn home(path: &[String], sources: &BTreeMap<Module, String>) -> Module {
    let length = (0..=path.len())
        .rfind(|length| sources.contains_key(&path[..*length]))
        .unwrap();
    let module = path[..length].to_vec();
    let Some(name) = path.get(length) else {
        return module;
    };
    let defines = |glob: &Module| {
        let source = &sources[&glob[..glob.len() - 1]];
        ["struct", "enum", "fn"]
            .iter()
            .any(|kind| source.contains(&format!("pub {kind} {name}")))
    };
    let mut passed_on = imports(&module, sources)
        .into_iter()
        .filter(|(_, is_public)| *is_public);
    match passed_on.find(|(path, _)| {
        path.ends_with(std::slice::from_ref(name)) || path.last().unwrap() == "*" && defines(path)
    }) {
        Some((path, _)) => home(&path, sources),
        None => module,
    }
}

fn graph() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let edges = |module: &Module| {
        let homes = imports(module, &sources)
            .into_iter()
            .map(|(path, _)| home(&path, &sources));
        (
            module.clone(),
            homes.filter(|home| home != module).collect(),
        )
    };
    sources.keys().map(edges).collect()
}

#[test]
fn each_module_imports_only_from_those_before_it() {
    let lib = include_str!("../src/lib.rs");
    let row = |module: &Module| {
        let declared = lib.find(&format!("mod {};", module[0])).unwrap();
        lib[..declared].matches("\n\n").count()
    };
    let mut upward = Vec::new();
    for (module, imported) in graph().iter().filter(|(module, _)| !module.is_empty()) {
        let later = imported
            .iter()
            .filter(|other| other.is_empty() || row(other) > row(module));
        upward.extend(later.map(|other| format!("{} -> {}", module.join("::"), other.join("::"))));
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = graph();
    assert!(
        left.values().flatten().count() > 500,
        "imports were not found"
    );
    // Files that import nothing that is left, or that nothing left imports, are in no circle.
    loop {
        let before = left.clone();
        left.retain(|module, imported| {
            imported.iter().any(|other| before.contains_key(other))
                && before.values().any(|others| others.contains(module))
        });
        if left.len() == before.len() {
            break;
        }
    }
    let circles: Vec<_> = left.keys().map(|module| module.join("::")).collect();
    assert_eq!(circles, [""; 0]);
}
