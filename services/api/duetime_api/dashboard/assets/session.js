// Who is signed in. The key stays in this tab's storage, and goes when the tab is closed.

const STORED_AS = "duetime.key";
const ROLES = ["read", "write", "admin"];

export const session = {
  /** The answer of `GET /me`, or null. */
  access: null,

  get key() {
    return sessionStorage.getItem(STORED_AS);
  },

  set key(value) {
    if (value) sessionStorage.setItem(STORED_AS, value);
    else sessionStorage.removeItem(STORED_AS);
  },

  /** It decides only which buttons are shown. The API decides what is allowed. */
  may(role) {
    return ROLES.indexOf(this.access?.role) >= ROLES.indexOf(role);
  },

  end(reason) {
    this.key = this.access = null;
    dispatchEvent(new CustomEvent("signedout", { detail: reason }));
  },
};
