// The tool that the clients run themselves.
export const locate = {
  name: "locate",
  description: "Tells where the user is.",
  parameters: { type: "object", properties: { note: { type: "string" } } },
};

export const place = "Osaka";
