"""Lists the libraries' public API from rustdoc's JSON, or checks that it keeps an earlier listing.

A line is a public path and facts about it, with tabs between. Types go by their last name, and
parameters by their types, so moving a file or renaming a parameter changes nothing.
"""

import argparse
import json
import sys
from collections import defaultdict
from itertools import permutations
from pathlib import Path

# Unstable marker traits, which no program can name.
UNNAMEABLE = {"Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone"}
# The roots, which re-export each other's items, and then the other released modules.
GLOBBED = ["tensor_core", "tensor_ragged", "tensor_ops", "tensor_serde"]
GLOBBED += ["tensor_ops::ragged", "tensor_ops::graph"]


def variant(value):
    """The name and the content of one of rustdoc's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def angled(parts):
    return f"<{', '.join(parts)}>" if parts else ""


def is_hidden(item):
    return any("doc(hidden)" in str(attribute) for attribute in item["attrs"])


class Library:
    def __init__(self, path, facts):
        self.crate = json.loads(path.read_text())
        self.facts = facts
        self.exports = dict(self.exported(self.item(self.crate["root"]), path.stem))
        self.public = set(self.exports.values())

    def item(self, number):
        return self.crate["index"].get(str(number))

    def visible(self, numbers):
        return [item for item in map(self.item, numbers) if item and not is_hidden(item)]

    def exported(self, module, prefix):
        """Each path that a program can name, with its item's number."""
        for item in self.visible(module["inner"]["module"]["items"]):
            if item["visibility"] != "public":
                continue
            use = item["inner"].get("use")
            name, number = (use["name"], use["id"]) if use else (item["name"], item["id"])
            target = self.item(number)
            if use and use["is_glob"]:
                yield from self.exported(target, prefix)
            elif target and "module" in target["inner"]:
                # The export of a function also names a crate-private module of the same name.
                if target["visibility"] == "public":
                    yield from self.exported(target, f"{prefix}::{name}")
            else:
                kind = self.crate["paths"].get(str(number), {}).get("kind")
                yield f"{prefix}::{name}{'!' if kind == 'macro' else ''}", number

    def is_internal(self, path):
        known = self.crate["paths"].get(str(path["id"]))
        return (not known or known["crate_id"] == 0) and path["id"] not in self.public

    def path(self, path):
        if self.is_internal(path) and "trait" in (self.item(path["id"]) or {}).get("inner", {}):
            return "sealed"
        known = self.crate["paths"].get(str(path["id"]))
        name = known["path"][-1] if known else path["path"].split("::")[-1]
        match variant(path["args"] or "none"):
            case "angle_bracketed", inside:
                given = [self.term(argument) for argument in inside["args"]]
                for constraint in inside["constraints"]:
                    kind, binding = variant(constraint["binding"])
                    text = self.term(binding) if kind == "equality" else self.bounds(binding)
                    given.append(f"{constraint['name']} = {text}")
                return name + angled(given)
            case "parenthesized", inside:
                return name + self.call(inside["inputs"], inside["output"])
        return name

    def term(self, term):
        kind, inside = variant(term)
        return (
            self.type(inside)
            if kind == "type"
            else inside
            if kind == "lifetime"
            else inside["expr"]
        )

    def call(self, inputs, output):
        result = f" -> {self.type(output)}" if output else ""
        return f"({', '.join(map(self.type, inputs))}){result}"

    def bounds(self, bounds):
        def text(kind, bound):
            if kind == "trait_bound":
                return "?" * (bound["modifier"] == "maybe") + self.path(bound["trait"])
            return (
                bound
                if kind == "outlives"
                else "use" + angled([variant(name)[1] for name in bound])
            )

        return " + ".join(sorted({text(*variant(bound)) for bound in bounds}))

    def type(self, value):
        match variant(value):
            case "generic" | "primitive", name:
                return name
            case "resolved_path", path:
                return self.path(path)
            case "borrowed_ref", to:
                lifetime = f"{to['lifetime']} " if to["lifetime"] else ""
                return f"&{lifetime}{'mut ' * to['is_mutable']}{self.type(to['type'])}"
            case "raw_pointer", to:
                return f"*{'mut' if to['is_mutable'] else 'const'} {self.type(to['type'])}"
            case "slice", item:
                return f"[{self.type(item)}]"
            case "array", array:
                return f"[{self.type(array['type'])}; {array['len']}]"
            case "tuple", items:
                return self.call(items, None)
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", traits:
                return "dyn " + " + ".join(
                    sorted(self.path(one["trait"]) for one in traits["traits"])
                )
            case "qualified_path", path:
                return f"{self.type(path['self_type'])}::{path['name']}"
            case "function_pointer", function:
                return "fn" + self.signature(function["sig"])
        raise ValueError(f"unknown type {value}")

    def signature(self, signature):
        return self.call([input_type for _, input_type in signature["inputs"]], signature["output"])

    def generics(self, generics):
        parts = []
        for parameter in generics["params"]:
            kind, details = variant(parameter["kind"])
            if not details.get("is_synthetic"):
                bounds = self.bounds(details["bounds"]) if kind == "type" else ""
                parts.append(parameter["name"] + (f": {bounds}" if bounds else ""))
        for kind, clause in map(variant, generics["where_predicates"]):
            if kind == "bound_predicate":
                parts.append(f"{self.type(clause['type'])}: {self.bounds(clause['bounds'])}")
        return angled(parts)

    def add(self, path, item, within=""):
        """Records `item`. For a member, `within` is the head of its `impl`."""
        kind, inner = variant(item["inner"])
        facts = self.facts[path]
        generics = self.generics(inner["generics"]) if "generics" in inner else ""
        if kind == "function":
            unsafe = "unsafe " * inner["header"]["is_unsafe"]
            facts.add(f"{within}{unsafe}fn{generics}{self.signature(inner['sig'])}")
            facts.update(["const"] * inner["header"]["is_const"])
        elif kind in ("struct", "enum"):
            facts.add(kind + generics)
            self.add_members(path, item)
            self.add_impls(path, inner["impls"])
        elif kind == "variant":
            facts.add(kind)
            self.add_members(path, item)
        elif kind == "trait":
            facts.add(f"trait{generics}")
            facts.update(["dyn"] * inner["is_dyn_compatible"])
            self.add_trait(path, inner)
        elif kind == "struct_field":
            facts.add(self.type(inner))
        elif kind == "macro":
            facts.add(kind)
        elif kind == "assoc_type":
            facts.add(f"type{generics}: {self.bounds(inner['bounds'])}")
        else:
            facts.add(f"{within}{kind}{generics} {self.type(inner['type'])}")

    def add_members(self, path, item):
        """Fields and variants. Where a program can match them all, there may be no more."""
        kind, inner = variant(item["inner"])
        layout = None if kind == "enum" else variant(inner["kind"])[1]
        numbers = (
            inner["variants"]
            if kind == "enum"
            else layout["fields"]
            if isinstance(layout, dict)
            else layout or []
        )
        members = [
            member
            for member in self.visible(numbers)
            if kind != "struct" or member["visibility"] == "public"
        ]
        for member in members:
            self.add(f"{path}::{member['name']}", member)
        if len(members) == len(numbers) and "non_exhaustive" not in item["attrs"]:
            self.facts[path].add(f"only {{{', '.join(member['name'] for member in members)}}}")

    def add_trait(self, path, trait):
        members = self.visible(trait["items"])
        for member in members:
            self.add(f"{path}::{member['name']}", member)
        above = self.bounds(trait["bounds"]).split(" + ")
        self.facts[path].update(f": {name}" for name in above if name not in ("", "sealed"))
        if path.endswith("::Backend"):  # The one trait that programs implement.
            needed = [
                one["name"] for one in members if not variant(one["inner"])[1].get("has_body")
            ]
            self.facts[path].add(f"needs only {', '.join(needed + above)}")
        self.add_impls(path, trait["implementations"])

    def add_impls(self, path, numbers):
        for impl in (item["inner"]["impl"] for item in self.visible(numbers)):
            trait, subject = impl["trait"], self.type(impl["for"])
            if "resolved_path" in impl["for"] and self.is_internal(impl["for"]["resolved_path"]):
                continue
            generics = "" if impl["is_synthetic"] else self.generics(impl["generics"])
            if trait is None:
                for member in self.visible(impl["items"]):
                    if member["visibility"] == "public":
                        within = f"impl{generics} {subject}: " if "<" in subject else ""
                        self.add(f"{path}::{member['name']}", member, within)
            elif not (impl["blanket_impl"] or impl["is_negative"] or self.is_internal(trait)):
                name = self.path(trait)
                given = "".join(self.associated_types(impl))
                if name not in UNNAMEABLE:
                    self.facts[path].add(
                        name
                        if impl["is_synthetic"]
                        else f"impl{generics} {name} for {subject}{given}"
                    )

    def associated_types(self, impl):
        """Those that the trait does not hide, and that are not worked out from another type's."""
        trait = self.item(impl["trait"]["id"])
        members = map(self.item, trait["inner"]["trait"]["items"] if trait else [])
        hidden = {member["name"] for member in members if member and is_hidden(member)}
        for member in self.visible(impl["items"]):
            value = member["inner"].get("assoc_type", {}).get("type")
            if value and member["name"] not in hidden and "qualified_path" not in value:
                yield f", {member['name']} = {self.type(value)}"

    def add_all(self):
        for path, number in self.exports.items():
            item = self.item(number)
            if item and item["crate_id"] == 0:
                self.add(path, item)
            else:
                module, name = path.rsplit("::", 1)
                self.facts[module].add(f"use {name}")


def facts_of(folder, libraries):
    facts = defaultdict(set)
    for name in libraries:
        Library(folder / f"{name}.json", facts).add_all()
    for package in json.loads((folder / "metadata.json").read_text())["packages"]:
        name, features = package["name"].replace("-", "_"), package["features"]
        for feature in features if name in libraries else []:
            if not feature.startswith("__"):
                implied = [f"implies {other}" for other in features[feature] if other in features]
                facts[f"{name}/{feature}"].update(["feature", *implied])
    return facts


def narrowed(fact: str) -> str:
    return fact.replace("TryAsView<", "AsView<").replace("MaybeRagged<", "AsRagged<")


def holds(fact: str, facts: set[str]) -> bool:
    """An impl of a sealed trait may gain associated types after those that it had, and an
    argument's trait may give way to its supertrait."""
    if fact in {narrowed(other) for other in facts}:
        return True
    longer = (other for other in facts if other.startswith(f"{fact}, "))
    return fact in facts or (fact.startswith("impl") and any(longer))


def names_in(facts: dict[str, set[str]], module: str) -> dict[str, str]:
    """What a glob import of `module` brings, and the module that each name is from."""
    paths = (path.rpartition("::") for path in facts if facts[path])
    own = {name: module for parent, _, name in paths if parent == module}
    used = (fact for fact in facts.get(module, ()) if fact.startswith("use "))
    return own | {fact.removeprefix("use "): "a lower crate" for fact in used}


def new_clashes(facts: dict[str, set[str]], listed: dict[str, set[str]]) -> list[str]:
    """Names that a program which globs two released modules could use, and now cannot."""
    old, new = ({module: names_in(api, module) for module in GLOBBED} for api in (listed, facts))
    return [
        f"{one}::{name} makes {other}::{name} ambiguous"
        for one, other in permutations(GLOBBED, 2)
        for name in (new[one].keys() - old[one].keys()) & old[other].keys()
        if "a lower crate" not in (new[one][name], old[other][name])
        or (one, other) not in permutations(GLOBBED[:4], 2)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds LIBRARY.json and cargo's metadata.json")
    parser.add_argument("libraries", nargs="+")
    parser.add_argument("--keeps", type=Path, help="the listing whose facts must all still hold")
    arguments = parser.parse_args()
    facts = facts_of(arguments.folder, arguments.libraries)
    if not arguments.keeps:
        for path in sorted(facts):
            print(path, *sorted(facts[path]), sep="\t")
        return
    listed = {
        path: set(rest)
        for path, *rest in (line.split("\t") for line in arguments.keeps.read_text().splitlines())
    }
    lost = {path: [f for f in listed[path] if not holds(f, facts[path])] for path in listed}
    broken = [path for path in listed if lost[path]]
    for path in broken:
        print(path, *(f"  - {fact}" for fact in sorted(lost[path])), sep="\n")
        print(*(f"  + {fact}\n" for fact in sorted(facts[path] - listed[path])), sep="", end="")
    if broken:
        sys.exit(f"{len(broken)} of the {len(listed)} released items are gone or have changed")
    if clashes := new_clashes(facts, listed):
        sys.exit("\n".join(sorted(clashes)))
    print(f"All {len(listed)} released items are as they were.")


if __name__ == "__main__":
    main()
