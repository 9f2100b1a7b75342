from roles_app.site.cli import main

main(prog_name="handrail")
