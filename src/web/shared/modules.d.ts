// What the server provides when it joins modules. See src/server/page/bundle.rs.

declare module "*.css" {
  const sheet: CSSStyleSheet;
  export default sheet;
}
