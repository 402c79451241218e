// Makes elements. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

/** A property with a hyphen in its name is an attribute. Children that are false or missing are left out. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
