# Stands in for dt-mk-schema. It has that process a few bindings, and lays them over the schema of the base.
import json, os, re, subprocess, sys

made = subprocess.run(["dt-mk-schema", *sys.argv[1:]], capture_output=True, text=True)
with open(os.environ["kvet_schema"]) as file:
    whole = json.load(file)

# A binding may count on a type that another one gives, and that is not at hand here.
for line in made.stderr.splitlines():
    untyped = re.search(r": (\S+): missing type definition", line)
    if not untyped or untyped[1] not in whole["generated-types"]["properties"]:
        print(line, file=sys.stderr)
if made.returncode:
    sys.exit(1)

for name in os.environ["kvet_gone"].split():
    whole.pop("http://devicetree.org/schemas/" + name, None)
for name, schema in json.loads(made.stdout).items():
    if name == "generated-compatibles":
        known = whole[name]["properties"]["compatible"]["items"]["anyOf"]
        known += schema["properties"]["compatible"]["items"]["anyOf"]
    elif name.startswith("generated-"):
        for prop, types in schema["properties"].items():
            known = whole[name]["properties"].setdefault(prop, [])
            known += [each for each in types if each not in known and (each.get("type") or not known)]
    else:
        whole[name] = schema
sys.stdout.write(json.dumps(whole))
