todo add Buy milk
todo add Call Sam
expect '1:[ ] Buy milk 2:[ ] Call Sam' todo list
