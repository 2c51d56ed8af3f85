terraform import zoned_machine_group.web web
