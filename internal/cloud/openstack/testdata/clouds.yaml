# As Horizon offers it for download, with the password added.
clouds:
  lab:
    auth:
      auth_url: http://cloud.test/identity/v3
      username: "alice"
      password: lab
      project_name: "alice"
      user_domain_name: "Default"
    region_name: "RegionOne"
    interface: "public"
    identity_api_version: 3
