// The page is whole without this script.
const install = document.getElementById("install");

const placeholder = document.getElementById("placeholder");
if (placeholder) {
  // The URL goes into commands unquoted, so it must hold nothing that a shell would read.
  const encoded = (character) => "%" + character.charCodeAt(0).toString(16).toUpperCase();
  const here = new URL(".", location.href);
  const url = `${here.protocol}//${here.host}${here.pathname.slice(0, -1).replace(/[^\w%./-]/g, encoded)}`;
  const word = placeholder.querySelector("code").textContent;
  for (const command of install.querySelectorAll("pre")) {
    command.textContent = command.textContent.replace(word, () => url);
  }
  placeholder.remove();
}

if (install && CSS.supports("selector(:has(*))")) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  install.querySelector(".commands").append(button);
  for (const command of install.querySelectorAll("pre")) command.removeAttribute("contenteditable");
  button.addEventListener("click", async () => {
    const command = [...install.querySelectorAll("pre")].find((each) => each.offsetParent);
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no navigator.clipboard.
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  });
  // A question has a row for each set of options. Carry a choice over to the rows that are now hidden.
  install.addEventListener("change", ({ target }) => {
    const question = target.closest("fieldset").dataset.question;
    for (const option of install.querySelectorAll(`[data-question="${question}"] input`)) {
      if (option.value === target.value) option.checked = true;
    }
    button.textContent = "Copy";
  });
}

// Not every browser opens the release that a link points into.
function reveal() {
  let part = document.getElementById(location.hash.slice(1));
  const target = part;
  while ((part = part?.parentElement.closest("details"))) part.open = true;
  target?.scrollIntoView();
}
addEventListener("hashchange", reveal);
reveal();
