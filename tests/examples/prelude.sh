# What every scenario can use. Each starts in an empty folder.
set -Eeuo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND"' ERR
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid

# Enter a new workspace on the small channel. It holds those of workspace/recipes that are named, which have
# the names that the examples use, and build in a moment.
workspace() {
  local template=$REPOSITORY/tests/examples/workspace name
  mkdir -p workspace/recipes
  cd workspace
  cp -r "$template/variants" .
  { echo "sources: ['$SMALL_CHANNEL']"; cat "$template/targets.yaml"; } >channels.yaml
  for name; do cp -r "$template/recipes/$name" recipes; done
}

# Delete every variant but those named.
only_variants() {
  local file
  for file in variants/[a-z]*.yaml; do
    [[ " $* " == *" $(basename "$file" .yaml) "* ]] || rm "$file"
  done
}

# Commit all that is in a folder, which becomes a repository if it is none.
commit() {
  git -C "$1" init --quiet --initial-branch=main 2>/dev/null
  git -C "$1" add --all
  git -C "$1" commit --quiet --allow-empty --message=State
}

# Make the repository ../NAME, which is the source of the recipe NAME.
upstream() {
  mkdir -p "../$1"
  echo "${2:-main}" >"../$1/content.txt"
  commit "../$1"
}

# Give a recipe another version.
version() {
  sed -i "s/^  version: .*/  version: \"$2\"/" "recipes/$1/meta.yaml"
}

# Write the code block that follows `FILE` on a page of the docs to FILE.
as_shown() {
  mkdir -p "$(dirname "$2")"
  awk -v name="\`$2\`" 'index($0, name) && !fences { found = 1 }
    found && /^```/ { if (++fences == 2) exit; next }
    fences' "$REPOSITORY/$1" >"$2"
}

# The last example must have printed this.
says() {
  grep -qF -- "$1" "$SAID" || { cat "$SAID"; echo "expected: $1"; exit 1; }
}
