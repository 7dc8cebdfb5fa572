// Erasing all that a user has stored.

import { button } from "../shared/dom.js";
import { callApi } from "./api.js";
import { confirmAction } from "./confirm.js";
import { plural } from "./format.js";
import { toast } from "./parts.js";
import { hrefOf, navigate } from "./route.js";

/** @import { User } from "./types.js" */

/** @param {User} user */
export function userWithOrg({ id, org }) {
  return org ? `${id} in ${org}` : id;
}

/** @param {User} user */
export function eraseButton(user) {
  const act = async () => {
    const path = `users/${encodeURIComponent(user.id)}`;
    const erased = await callApi(path, { org: user.org }, { method: "DELETE" });
    toast(`Erased ${userWithOrg(user)}, with ${plural(erased.conversations, "conversation")}.`);
  };
  const ask = async () => {
    const isErased = await confirmAction({
      title: `Erase ${userWithOrg(user)}?`,
      text: "All their conversations and files are deleted, and their running turns stop. Their usage stays in the totals, without their id. This cannot be undone.",
      verb: "Erase",
      mustType: user.id,
      act,
    });
    if (isErased) navigate(hrefOf("conversations", { org: user.org }));
  };
  return button("Erase user…", ask, "caution");
}
