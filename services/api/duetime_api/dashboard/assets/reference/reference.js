// Starts Swagger UI on this API's own document.

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  validatorUrl: null, // The default is a service on the internet.
});
