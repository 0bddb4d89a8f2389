// Starts Swagger UI on this API's own document.

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tagsSorter: (a, b) => (b === "Jobs") - (a === "Jobs") || a.localeCompare(b),
  validatorUrl: null, // The default is a service on the internet.
});
