//! Reads a crate's modules, and finds which of them name each other.
//!
//! It goes by paths, those in macros included. A method call names no module, so it is not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// A module's place in its crate, or a path as it is written.
type Names = Vec<String>;

#[derive(Default)]
struct Module {
    imports: BTreeMap<String, Names>,
    globs: Vec<Names>,
    defined: BTreeSet<String>,
    paths: BTreeSet<Names>,
    getters: BTreeSet<String>,
    children: Vec<syn::ItemMod>,
}

pub struct Crate(BTreeMap<Names, Module>);

/// For each module, the siblings that it or its children use, each with one example.
pub type Uses = BTreeMap<String, BTreeMap<String, String>>;

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut read = Self(BTreeMap::new());
        read.add(Vec::new(), &items_of(root), root.parent().unwrap());
        read
    }

    fn add(&mut self, place: Names, items: &[syn::Item], folder: &Path) {
        let mut module = Module::default();
        items.iter().for_each(|item| module.visit_item(item));
        for child in std::mem::take(&mut module.children) {
            let name = child.ident.to_string();
            let inner = folder.join(&name);
            let items = match child.content {
                Some((_, items)) => items,
                None if inner.join("mod.rs").exists() => items_of(&inner.join("mod.rs")),
                None => items_of(&inner.with_extension("rs")),
            };
            self.add([&place[..], &[name]].concat(), &items, &inner);
        }
        self.0.insert(place, module);
    }

    /// The module that defines what `path` means in `from`, unless that is in another crate.
    fn home(&self, from: &[String], path: &[String], depth: usize) -> Option<Names> {
        let Some((name, rest)) = path.split_first() else {
            return Some(from.to_vec());
        };
        // Globs may import each other.
        let depth = depth.checked_sub(1)?;
        let module = &self.0[from];
        let child = [from, std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => self.home(&[], rest, depth),
            "self" => self.home(from, rest, depth),
            "super" => self.home(from.split_last()?.1, rest, depth),
            _ if self.0.contains_key(&child) => self.home(&child, rest, depth),
            _ if module.defined.contains(name) => Some(from.to_vec()),
            _ => (module.imports.get(name).map(|import| [import, rest].concat()).into_iter())
                .chain(module.globs.iter().map(|glob| [glob, path].concat()))
                .find_map(|path| self.home(from, &path, depth)),
        }
    }

    pub fn uses(&self) -> Uses {
        let mut uses = Uses::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                let Some(to) = self.home(from, path, 16) else { continue };
                // A module and its own children are one unit.
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    let example = format!("{} names {}", from.join("::"), path.join("::"));
                    let used = uses.entry(from[..=fork].join("::")).or_default();
                    used.entry(to[..=fork].join("::")).or_insert(example);
                }
            }
        }
        uses
    }

    /// Each use that lies on a cycle, in words.
    pub fn cycles(&self) -> Vec<String> {
        let uses = self.uses();
        let all = uses.iter().flat_map(|(from, used)| used.iter().map(move |used| (from, used)));
        all.filter(|(from, (to, _))| leads(&uses, to, from))
            .map(|(from, (to, example))| format!("{from} -> {to} ({example})"))
            .collect()
    }

    /// Every name that a top-level module, or one inside it, writes in a path or calls as a method.
    pub fn names_in(&self, top: &str) -> BTreeSet<&str> {
        let inside = self.0.iter().filter(|(place, _)| place.first().is_some_and(|it| it == top));
        inside
            .flat_map(|(_, module)| module.paths.iter().flatten().chain(&module.getters))
            .map(String::as_str)
            .collect()
    }
}

fn leads(uses: &Uses, from: &String, to: &String) -> bool {
    let mut seen = BTreeSet::new();
    let mut open = vec![from];
    while let Some(module) = open.pop() {
        if seen.insert(module) {
            open.extend(uses.get(module).into_iter().flat_map(BTreeMap::keys));
        }
    }
    seen.contains(to)
}

fn items_of(file: &Path) -> Vec<syn::Item> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|cause| panic!("{file:?}: {cause}"));
    syn::parse_file(&text).unwrap_or_else(|cause| panic!("{file:?}: {cause}")).items
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (path, alias) = match tree {
            syn::UseTree::Path(path) => return self.import(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(prefix, tree));
            }
            syn::UseTree::Glob(_) => {
                self.globs.push(prefix.to_vec());
                (prefix.to_vec(), "_".to_owned())
            }
            syn::UseTree::Name(name) if name.ident == "self" => {
                (prefix.to_vec(), prefix[prefix.len() - 1].clone())
            }
            syn::UseTree::Name(name) => (with(&name.ident), name.ident.to_string()),
            syn::UseTree::Rename(rename) => (with(&rename.ident), rename.rename.to_string()),
        };
        self.imports.insert(alias, path.clone());
        self.paths.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::{Const, Enum, Fn, Static, Struct, Trait, Type};
        let name = match item {
            Const(item) => Some(&item.ident),
            Enum(item) => Some(&item.ident),
            Fn(item) => Some(&item.sig.ident),
            Static(item) => Some(&item.ident),
            Struct(item) => Some(&item.ident),
            Trait(item) => Some(&item.ident),
            Type(item) => Some(&item.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, child: &syn::ItemMod) {
        let is_for_tests = |attribute: &syn::Attribute| {
            attribute.path().is_ident("cfg")
                && attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "test")
        };
        if !child.attrs.iter().any(is_for_tests) {
            self.children.push(child.clone());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        // A getter can hand out another layer. An atomic's `store(value, order)` cannot.
        self.getters.extend(call.args.is_empty().then(|| call.method.to_string()));
        visit::visit_expr_method_call(self, call);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        // One name alone is a local, or else its `use` has been counted.
        if path.segments.len() > 1 || !self.globs.is_empty() {
            self.paths.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut path = Names::new();
        let mut colons = 0;
        for token in tokens.clone().into_iter().map(Some).chain([None]) {
            if matches!(&token, Some(TokenTree::Punct(mark)) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 || !matches!(token, Some(TokenTree::Ident(_))) {
                self.paths.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
            }
            match token {
                Some(TokenTree::Ident(name)) => path.push(name.to_string()),
                Some(TokenTree::Group(group)) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
        }
    }
}
